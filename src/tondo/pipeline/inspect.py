"""`tondo inspect`: measures the photos themselves, and says what to shoot again."""

import numpy as np

from tondo.formats.project import Project
from tondo.imaging.measures import PhotoMeasures, histograms_of, over_black
from tondo.pipeline.inspect_reading import each_photo
from tondo.progress import Progress, silent
from tondo.scene.photos import decode_photo

STAGE = "inspect"


def measure_photos(project: Project, progress: Progress = silent) -> PhotoMeasures:
    """Over the photos that have a camera, at their full size."""
    files = {view.name: view.photo for view in project.scene().views}
    counts, _ = each_photo(lambda name: histograms_of(over_black(decode_photo(files[name])[0])), files, STAGE, progress)
    return PhotoMeasures.of(np.sum(list(counts.values()), axis=0), len(counts))
