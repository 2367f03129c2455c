"""A cloud or a mesh, as other programs' files hold one."""

from dataclasses import dataclass

from tondo.arrays import Bools, Bytes, Floats, Ints


@dataclass(frozen=True, eq=False)
class Shape:
    """`points` (N, 3) are float64, so that map coordinates stay exact. With `faces` (F, 3) it is a mesh, and they run
    anticlockwise from outside. `colours` and unit `normals` are (N, 3)."""

    points: Floats
    faces: Ints | None = None
    colours: Bytes | None = None
    normals: Floats | None = None

    def only(self, rows: Bools | Ints) -> "Shape":
        """These points, as a cloud."""
        colours = None if self.colours is None else self.colours[rows]
        return Shape(self.points[rows], None, colours, None if self.normals is None else self.normals[rows])
