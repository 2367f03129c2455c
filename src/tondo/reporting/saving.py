"""Writing a page or a table."""

from pathlib import Path

from tondo.formats.files import whole_file


def write_text(path: Path, text: str) -> None:
    """A spreadsheet needs the mark at the start to read UTF-8. A file's name need not be valid Unicode."""
    with whole_file(path) as temporary:
        temporary.write_bytes(text.encode("utf-8-sig" if path.suffix == ".csv" else "utf-8", "backslashreplace"))
