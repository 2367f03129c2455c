"""The vertices of a PLY file, as a NumPy record array."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Literal, cast

import numpy as np
from numpy.typing import NDArray

from tondo.arrays import Bytes, Floats, Ints
from tondo.formats.files import reading, whole_file
from tondo.geometry.cloud import Cloud

REMEDY = "Export or copy it again."
_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2",
    "int": "i4", "uint": "u4", "float": "f4", "double": "f8",
}  # fmt: skip
_LINES = 100_000
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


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
        if self.rows.dtype == [(name, dtype) for name in self.names] and self.rows.flags.c_contiguous:  # far quicker
            table = self.rows.view(dtype).reshape(len(self.rows), len(self.names))
            return table.take([self.names.index(name) for name in names], axis=1)
        packed = np.dtype([(name, dtype) for name in names])
        return self.rows[list(names)].astype(packed).view(dtype).reshape(len(self.rows), len(names))

    def colours(self) -> Bytes | None:
        stored, fractions = self.stored_colours()
        return None if stored is None else colour_bytes(stored, fractions)

    def stored_colours(self) -> tuple[Floats | None, bool]:
        """With whether they may be fractions."""
        for names in ("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"):
            if names[0] in self.names:
                return self.columns(names, np.float32), self.rows.dtype[names[0]].kind == "f"
        return None, False


@dataclass
class Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)

    def dtype(self, byte_order: str) -> np.dtype[np.void]:
        if any(len(words) != 2 for words in self.properties):
            raise ValueError(f"its {self.name} element holds lists or malformed properties")
        return np.dtype([(name, number_type(kind, byte_order)) for kind, name in self.properties])


def number_type(name: str, byte_order: str) -> np.dtype[Any]:
    if name not in _TYPES and not re.fullmatch("u?int(8|16|32|64)?|float(16|32|64)|half|u?long", name):
        raise ValueError(f"it has a property of the unknown type {name:.40}")
    native = np.dtype(_TYPES.get(name, name.replace("long", "int64")))
    return native.newbyteorder(cast(Literal["<", ">", "="], byte_order))


def read_vertices(path: Path) -> Vertices:
    """Read text or binary of either byte order. Whatever follows the vertices, such as faces, is not read."""
    with reading(path, REMEDY), path.open("rb") as file:
        encoding, elements, comments = read_header(file)
        for element in elements:
            rows = read_element(file, element, encoding)
            if element.name == "vertex":
                return Vertices(rows, comments)
        raise ValueError("it has no vertices")


def read_element(file: BinaryIO, element: Element, encoding: str) -> NDArray[np.void]:
    """The rows of an element without lists."""
    blocks = list(read_blocks(file, element, encoding, _LINES if encoding == "ascii" else element.count))
    return (
        blocks[0] if len(blocks) == 1 else np.concatenate([np.zeros(0, element.dtype(BYTE_ORDERS[encoding])), *blocks])
    )


def read_blocks(file: BinaryIO, element: Element, encoding: str, most: int) -> Iterator[NDArray[np.void]]:
    """The same, `most` at a time."""
    dtype, found = element.dtype(BYTE_ORDERS[encoding]), 0
    while wanted := min(most, element.count - found):
        if encoding == "ascii":
            block = list(islice(filter(bytes.strip, file), wanted))
            if block and not block[-1].endswith(b"\n") and len(block[-1].split()) < len(element.properties):
                block.pop()
            filled = any(line.decode("latin-1").strip() for line in block)  # NumPy knows more kinds of space
            rows = np.loadtxt(block, dtype, comments=None, ndmin=1) if filled else np.zeros(0, dtype)
        else:
            rows = read_records(file, dtype, wanted)
        found += len(rows)
        if len(rows) != wanted:
            check_count(found, element.count)
        yield rows


def read_records(file: BinaryIO, dtype: np.dtype[np.void], count: int) -> NDArray[np.void]:
    """Up to `count`. A damaged header may promise more than memory holds."""
    room = (os.fstat(file.fileno()).st_size - file.tell()) // max(dtype.itemsize, 1)
    return np.fromfile(file, dtype, min(count, room))


def check_count(found: int, promised: int) -> None:
    if found != promised:
        raise ValueError(f"it is cut short, after {found:,} of {promised:,} entries")


def read_header(file: BinaryIO) -> tuple[str, list[Element], list[str]]:
    if file.readline(16).decode("utf-8-sig", "replace").strip() != "ply":
        raise ValueError("it is not a PLY file")
    encoding, comments = "", []
    elements: list[Element] = []
    for line in file:
        match line.decode(errors="replace").split():
            case ["format", name, _]:
                encoding = name
            case ["comment", *words]:
                comments.append(" ".join(words))
            case ["element", name, count]:
                if not count.isdecimal():
                    raise ValueError(f"its header gives no count for its {name} element")
                elements.append(Element(name, int(count)))
            case ["property", *words] if elements:
                elements[-1].properties.append(words)
            case ["end_header"] if encoding in BYTE_ORDERS:
                return encoding, elements, comments
    raise ValueError("its header is cut short or damaged")


def write_vertices(path: Path, names: Sequence[str], table: Floats, comments: Sequence[str] = ()) -> None:
    """Write `table` (N, len(names)) as binary float32."""
    rows = np.ascontiguousarray(table, "<f4").view([(name, "<f4") for name in names]).reshape(-1)
    write_ply(path, rows, comments=comments)


def write_ply(path: Path, rows: NDArray[np.void], faces: Ints | None = None, comments: Sequence[str] = ()) -> None:
    """Write little-endian vertex `rows`, and any triangles (F, 3)."""
    type_names = {code: name for name, code in _TYPES.items()} | {"i8": "int64", "u8": "uint64", "f2": "float16"}
    header = [
        "ply",
        "format binary_little_endian 1.0",
        *(f"comment {comment}" for comment in comments),
        f"element vertex {len(rows)}",
        *(f"property {type_names[rows.dtype[name].str[1:]]} {name}" for name in rows.dtype.names or ()),
        *([] if faces is None else [f"element face {len(faces)}", "property list uchar int vertex_indices"]),
        "end_header\n",
    ]
    with whole_file(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join(header).encode())
        file.write(rows.data)
        if faces is not None:
            records = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
            records["count"], records["corners"] = 3, faces
            file.write(records.data)


def colour_bytes(colours: Floats | Ints, fractions: bool, brightest: float = 0) -> Bytes:
    """From 8 or 16 bits, or from 0 to 1 where `fractions` are possible. `brightest` is of the whole file."""
    brightest = brightest or float(np.nanmax(colours, initial=0))
    if colours.dtype == np.uint8 and brightest <= 255 and not fractions:
        return np.asarray(colours, np.uint8)
    factor = 1 / 257 if brightest > 255 else 255 if fractions and brightest <= 1 else 1
    return np.asarray(np.nan_to_num(colours * np.float32(factor)).round().clip(0, 255), np.uint8)


def read_cloud(path: Path) -> Cloud:
    """The finite points of a PLY file, grey if it has no colours. Scanners write NaN for a missed return."""
    vertices = read_vertices(path)
    with reading(path, REMEDY):
        points = vertices.columns(["x", "y", "z"], np.float64)
        colours = vertices.colours()
    finite = np.isfinite(points).all(axis=1)
    return Cloud(points[finite], np.full((finite.sum(), 3), 128, np.uint8) if colours is None else colours[finite])
