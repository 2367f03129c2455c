"""Pictures as addresses that hold their own content, so that the report is one file."""

from base64 import b64encode
from io import BytesIO

from matplotlib.figure import Figure
from PIL import Image

from tondo.arrays import Bytes


def embed_pixels(pixels: Bytes, longest_side: int) -> str:
    image, file = Image.fromarray(pixels), BytesIO()
    image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    image.save(file, "JPEG", quality=88, subsampling=0)
    return _address(file, "jpeg")


def embed_figure(figure: Figure) -> str:
    """As pixels, which cost the same for ten cameras as for ten thousand."""
    file = BytesIO()
    figure.savefig(file, format="png", dpi=200, metadata={"Software": None})
    return _address(file, "png")


def _address(file: BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
