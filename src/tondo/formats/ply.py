"""The vertices of a PLY file, as a NumPy record array."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tondo.arrays import Floats
from tondo.formats.files import reading, whole_file
from tondo.geometry.cloud import Cloud

REMEDY = "Export or copy it again."
_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2",
    "int": "i4", "uint": "u4", "float": "f4", "double": "f8",
}  # fmt: skip
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True, eq=False)
class Vertices:
    rows: NDArray[np.void]
    comments: list[str]

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows.dtype.names or ()

    def columns(self, names: Sequence[str], dtype: type[np.floating[Any]]) -> Floats:
        """These properties side by side, (N, len(names))."""
        if missing := [name for name in names if name not in self.names]:
            raise KeyError(missing[0])
        packed = np.dtype([(name, dtype) for name in names])
        return self.rows[list(names)].astype(packed).view(dtype).reshape(len(self.rows), len(names))


@dataclass
class _Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)

    def dtype(self, byte_order: str) -> np.dtype[np.void]:
        if any(len(words) != 2 for words in self.properties):
            raise ValueError(f"its {self.name} element holds lists or malformed properties")
        return np.dtype([(name, byte_order + np.dtype(_TYPES.get(t, t)).str[1:]) for t, name in self.properties])


def read_vertices(path: Path) -> Vertices:
    """Read text or binary of either byte order. Whatever follows the vertices, such as faces, is not read."""
    with reading(path, REMEDY), path.open("rb") as file:
        encoding, elements, comments = _read_header(file)
        for element in elements:
            dtype = element.dtype(_BYTE_ORDERS[encoding])
            if encoding != "ascii":
                room = (path.stat().st_size - file.tell()) // max(dtype.itemsize, 1)
                rows = np.fromfile(file, dtype, min(element.count, room))
            else:
                lines = list(islice(filter(bytes.strip, file), element.count))
                rows = np.loadtxt(lines, dtype, ndmin=1) if lines else np.zeros(0, dtype)
            if len(rows) != element.count:
                raise ValueError(f"it is cut short, after {len(rows):,} of {element.count:,} entries")
            if element.name == "vertex":
                return Vertices(rows, comments)
        raise ValueError("it has no vertices")


def _read_header(file: BinaryIO) -> tuple[str, list[_Element], list[str]]:
    if file.readline(16).decode("utf-8-sig", "replace").strip() != "ply":
        raise ValueError("it is not a PLY file")
    encoding, comments = "", []
    elements: list[_Element] = []
    for line in file:
        match line.decode(errors="replace").split():
            case ["format", name, _]:
                encoding = name
            case ["comment", *words]:
                comments.append(" ".join(words))
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
            case ["property", *words] if elements:
                elements[-1].properties.append(words)
            case ["end_header"] if encoding in _BYTE_ORDERS:
                return encoding, elements, comments
    raise ValueError("its header is cut short or damaged")


def write_vertices(path: Path, names: Sequence[str], table: Floats, comments: Sequence[str] = ()) -> None:
    """Write `table` (N, len(names)) as binary float32."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment}" for comment in comments),
        f"element vertex {len(table)}",
        *(f"property float {name}" for name in names),
        "end_header\n",
    ]
    with whole_file(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join(header).encode())
        file.write(np.ascontiguousarray(table, "<f4").data)


def read_cloud(path: Path) -> Cloud:
    """The finite points of a PLY file, grey if it has no colours. Scanners write NaN for a missed return."""
    vertices = read_vertices(path)
    with reading(path, REMEDY):
        points = vertices.columns(["x", "y", "z"], np.float64)
        colours: Floats = np.full_like(points, 128)
        if "red" in vertices.names:
            colours = vertices.columns(["red", "green", "blue"], np.float64)
            brightest = colours.max(initial=0)
            if brightest > 255:
                colours /= 257
            elif brightest <= 1 and vertices.rows.dtype["red"].kind == "f":
                colours *= 255
    finite = np.isfinite(points).all(axis=1)
    return Cloud(points[finite], colours[finite].round().astype(np.uint8))
