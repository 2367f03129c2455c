"""Looking for a board in many photos at once."""

from collections.abc import Sequence
from itertools import count

from tondo import machine
from tondo.calibration.board_finder import board_to_find, chessboard_seen, find_board
from tondo.calibration.board_photos import BoardPhoto, samples
from tondo.calibration.boards import Board, Chessboard, Sighting
from tondo.geometry.lens import Lens
from tondo.kernels.pool import parallel_map
from tondo.progress import Event, Progress
from tondo.scene.photos import UnreadablePhoto

STAGE = "calibrate"
NO_BOARD = "it shows no board, or too little of it"
_BYTES_PER_PIXEL = 24


def search_photos(
    photos: list[BoardPhoto], stated: Board, left_out: dict[str, str], progress: Progress
) -> tuple[Board | None, dict[str, Sighting]]:
    """The board that the photos really show, and its corners in each."""
    progress(Event(STAGE, "Looking for the board", 0))
    if not photos:
        return None, {}
    board = board_to_find(samples(photos), stated)
    sightings = find_corners(photos, board, left_out, progress)
    return board_seen(board, sightings), sightings


def board_seen(sought: Board, sightings: dict[str, Sighting]) -> Board | None:
    if isinstance(sought, Chessboard):
        return chessboard_seen(list(sightings.values()), sought)
    return sought if sightings else None


def misstated(seen: Board, stated: Board) -> list[str]:
    """A warning, if they differ."""
    counting = "inner corners, where four squares meet" if isinstance(seen, Chessboard) else "squares"
    mismatch = f"The board size seen in the photos is {seen}, not {stated}, so that was used."
    return [f"{mismatch} Its size counts {counting}, across and then down."] * (str(seen) != str(stated))


def find_corners(
    photos: Sequence[BoardPhoto],
    board: Board,
    left_out: dict[str, str],
    progress: Progress,
    fisheye: Lens | None = None,
) -> dict[str, Sighting]:
    done = count(1)

    def search(photo: BoardPhoto) -> Sighting | str:
        try:
            found = find_board(photo.grey(), board, fisheye) or NO_BOARD
        except UnreadablePhoto as error:
            found = error.why
        progress(Event(STAGE, f"Finding corners in photo {(n := next(done))} of {len(photos)}", 0.8 * n / len(photos)))
        return found

    threads = machine.threads_for(_BYTES_PER_PIXEL * max(photo.size[0] * photo.size[1] for photo in photos))
    results = dict(zip((photo.name for photo in photos), parallel_map(search, photos, threads), strict=True))
    left_out |= {name: why for name, why in results.items() if isinstance(why, str)}
    return {name: found for name, found in results.items() if isinstance(found, Sighting)}


def why_no_board(where: str, stated: Board, left_out: dict[str, str]) -> str:
    if NO_BOARD not in left_out.values():
        name, why = next(iter(left_out.items()))
        return f"No photo in {where} can be read ({name}: {why}). Replace them with good copies."
    return (
        f"No photo in {where} shows a board like {stated}. It should be sharp, evenly lit and not mirrored, "
        "and fill a third of the picture or more. `tondo board` prints one."
    )
