"""Finding a board in a picture, and telling which board a few pictures really show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from tondo.arrays import Bytes, Floats, Ints
from tondo.calibration.board_corners import Corners, follow_pattern
from tondo.calibration.board_seeds import SEED_PLACES, find_bent_seeds, find_seeds
from tondo.calibration.boards import Board, Charuco, Chessboard, Sighting
from tondo.geometry.lens import Lens
from tondo.imaging.markers import Markers, find_markers, identify_dictionary
from tondo.scene.photos import resample

FEWEST_CORNERS = 8
_SEARCH_SIDES = (1280, 640, 2560, 320)  # a board may be too soft for a large picture, or too fine for a small one
_MOST_SEEDS = 4
_MARKER = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_SAME_MARKER = 0.08  # blur and exposure change a marker's apparent size by a few percent


def find_board(picture: Bytes, board: Board, fisheye: Lens | None = None) -> Sighting | None:
    """The corners in a grey or RGB picture. Part of a board will do. Knowing a `fisheye` roughly finds more.

    A chessboard is followed to its edges, whatever its stated size, and any corner of what is seen may be its origin.
    A ChArUco board must come from `board_to_find`, and has its origin at its outer top left corner.
    """
    grey = picture if picture.ndim == 2 else np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
    corners = (
        _charuco_corners(grey, board, fisheye) if isinstance(board, Charuco) else _chess_corners(grey, board, fisheye)
    )
    if len(corners) < FEWEST_CORNERS:
        return None
    cells, oriented = np.array(list(corners)), True
    if np.linalg.svd(cells - cells.mean(0), compute_uv=False)[1] < 1.3:  # less than two rows of four
        return None
    if isinstance(board, Chessboard):
        width, height = np.ptp(cells, axis=0) + 1
        cells = cells if (width >= height) == (board.columns >= board.rows) else cells[:, ::-1] * (1, -1)
        cells -= cells.min(0)
        oriented = bool(width != height and max(width, height) > min(board.columns, board.rows))
    return Sighting(np.pad(cells * board.square, ((0, 0), (0, 1))), np.array(list(corners.values())), oriented)


def board_to_find(pictures: Sequence[Bytes], stated: Board) -> Board:
    """The ChArUco board that the pictures show, or else a chessboard. Only the squares' size is taken on trust."""
    if isinstance(stated, Chessboard):
        chess, charuco = stated, Charuco(stated.columns + 1, stated.rows + 1, stated.square, stated.square * 0.75)
    else:
        chess, charuco = Chessboard(stated.columns - 1, stated.rows - 1, stated.square), stated
    if (dictionary := identify_dictionary(pictures)) is None:
        return chess
    return _best_layout([find_markers(picture, dictionary) for picture in pictures], charuco, dictionary) or chess


def chessboard_seen(sightings: Sequence[Sighting], stated: Chessboard) -> Chessboard | None:
    """The largest grid that is seen repeatedly, since any one photo may show a part or a false row."""
    sizes = Counter(tuple(round(side / stated.square) + 1 for side in seen.points.max(0)[:2]) for seen in sightings)
    if not sizes:
        return None
    given, often = (stated.columns, stated.rows), max(2, len(sightings) / 10)
    columns, rows = max(sizes, key=lambda size: (sizes[size] >= often or size == given, size[0] * size[1]))
    return Chessboard(columns, rows, stated.square)


def _chess_corners(grey: Bytes, board: Chessboard, fisheye: Lens | None) -> Corners:
    """The largest pattern, since a screen or a poster behind may show another."""
    best: Corners = {}
    size = np.array(grey.shape[::-1])
    for side in dict.fromkeys(min(side, max(size)) for side in _SEARCH_SIDES):
        width, height = np.ceil(size * side / max(size)).astype(int).tolist()
        seeds = find_seeds(resample(grey, (width, height))) * size / (width, height)
        for _ in range(_MOST_SEEDS):
            if not len(seeds):
                break
            found = follow_pattern(grey, SEED_PLACES, seeds[0], lens=fisheye)
            best = max(best, found, key=_area)
            visited = np.array([seeds[0, 4], *found.values()])
            distances = np.linalg.norm(seeds[:, 4, None] - visited, axis=2).min(1)
            seeds = seeds[distances > np.linalg.norm(seeds[:, 4] - seeds[:, 5], axis=1) / 2]
        if len(best) > max(FEWEST_CORNERS, board.columns * board.rows / 2) and _area(best) > grey.size / 100:
            break
    for seed in find_bent_seeds(grey, fisheye) if fisheye and len(best) < FEWEST_CORNERS else ():
        best = max(best, follow_pattern(grey, SEED_PLACES, seed, lens=fisheye), key=_area)
    return best


def _area(corners: Corners) -> float:
    if len(corners) < FEWEST_CORNERS:
        return 0
    return cv2.contourArea(cv2.convexHull(np.array(list(corners.values()), np.float32)))


def _charuco_corners(grey: Bytes, board: Charuco, fisheye: Lens | None) -> Corners:
    if board.dictionary is None:
        raise ValueError("the board's dictionary is unknown until it has been through board_to_find")
    markers, squares, share = find_markers(grey, board.dictionary), board.marker_squares(), board.marker / board.square
    numbers = markers.ids - board.first_id
    ours = (numbers >= 0) & (numbers < len(squares))
    if ours.sum() < 2:
        return {}
    places = squares[numbers[ours], None] + 0.5 + _MARKER * share
    reach = min(0.3, (1 - share) / 2 + share / 10)  # a marker's black border is symmetric too, but its code is not
    return follow_pattern(grey, places.reshape(-1, 2), markers.corners[ours].reshape(-1, 2), reach, fisheye)


def _best_layout(seen: list[Markers], stated: Charuco, dictionary: str) -> Charuco | None:
    """The layout that best explains where markers lie from their neighbours."""
    ids, offsets = (np.concatenate(parts) for parts in zip(*map(_neighbours, seen), strict=True))
    distances = np.abs(offsets).max(1)
    diagonal = (np.abs(offsets).min(1) > 0.8 * distances) & (distances < 2)
    if diagonal.sum() < 4:
        return None
    pitch = float(np.median(np.abs(offsets[diagonal])))  # a square's side, in markers
    ids, steps = ids[diagonal], np.sign(offsets[diagonal])

    def agreeing(layout: Charuco) -> Ints:
        squares = layout.marker_squares()[ids - layout.first_id]
        pairs: Ints = ids[(squares[:, 1] - squares[:, 0] == steps).all(1)]
        return pairs

    # Of layouts that explain as much, the first wins. Most boards count from 0, but some of a set go on from the last.
    firsts = sorted({0, int(ids.min())}, reverse=bool(ids.min() >= stated.columns))
    layouts = [
        Charuco(columns, 2 * int(ids.max()) // columns + 3, stated.square, stated.marker, dictionary, white, first)
        for first, columns, white in product(firsts, (stated.columns, *range(3, 61)), (False, True))
    ]
    best = max(layouts, key=lambda layout: len(agreeing(layout)))
    if len(agreeing(best)) < 0.7 * len(ids):
        return None
    rows = int(best.marker_squares()[agreeing(best).max() - best.first_id, 1]) + 1
    marker = stated.square / pitch
    as_stated = abs(marker / stated.marker - 1) < _SAME_MARKER
    return replace(best, rows=rows, marker=stated.marker if as_stated else float(f"{marker:.2g}"))


def _neighbours(markers: Markers) -> tuple[Ints, Floats]:
    """For each pair of markers, their ids (N, 2), and where the second lies from the first (N, 2), in markers."""
    count = len(markers.ids)
    offsets = np.zeros((count, count, 2))
    for at, corners in enumerate(markers.corners):
        flatten = cv2.getPerspectiveTransform(corners.astype(np.float32), _MARKER.astype(np.float32))
        offsets[at] = cv2.perspectiveTransform(markers.corners, flatten).mean(1)
    apart = ~np.eye(count, dtype=bool)
    return markers.ids[np.argwhere(apart)], offsets[apart]
