import pytest
from PIL.ExifTags import Base

from tondo.scene.exif import Exif

SENSOR = {"ExifImageWidth": 6000, "ExifImageHeight": 4000}
PITCH = {"FocalLength": 50, "FocalPlaneXResolution": 6000 / 3.6, "FocalPlaneResolutionUnit": 3}


def exif(gps=None, **tags):
    return Exif({Base[name]: value for name, value in tags.items()}, gps or {})


@pytest.mark.parametrize(
    ("tags", "size", "focal"),
    [
        ({"FocalLengthIn35mmFilm": 36}, (1500, 1000), 1500),
        ({"FocalLengthIn35mmFilm": 36, **SENSOR}, (1000, 1500), 1500),
        ({**PITCH, **SENSOR}, (3600, 2400), 5000),
        ({"FocalLengthIn35mmFilm": 36, **SENSOR}, (1600, 1200), None),
        ({"FocalLengthIn35mmFilm": 36}, (1000, 1000), None),
        ({"FocalLengthIn35mmFilm": 36, "DigitalZoomRatio": 2}, (1500, 1000), None),
        ({**PITCH, "ExifImageWidth": 1500, "ExifImageHeight": 1000}, (1500, 1000), None),
        ({"FocalLengthIn35mmFilm": 65535}, (1500, 1000), None),
        ({"FocalLength": 50}, (1500, 1000), None),
    ],
)
def test_focal_length_only_where_it_can_be_trusted(tags, size, focal):
    assert exif(**tags).focal_px(size) == pytest.approx(focal)


def test_gps_signs_and_missing_fixes():
    south_west = {1: "S", 2: (10, 30, 36), 3: "W", 4: (20, 15, 0)}
    assert exif(south_west | {5: b"\x01", 6: 5}).gps == pytest.approx((-10.51, -20.25, -5))
    assert exif(south_west).gps[2] is None
    assert exif({2: (0, 0, 0), 4: (0, 0, 0)}).gps is exif({2: (1, 2, 3)}).gps is None
