"""Finding a sparse model in a scan, or saying why not."""

from dataclasses import replace

import numpy as np
import pytest
from room_samples import Room, any_similarity

from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.picked import Picks
from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan import search
from tondo.measurement.scan.solve import fit_scan
from tondo.measurement.scan.thinning import thin

FURNISHED, EMPTY, ROUND = Room(), Room(furniture=0), Room(furniture=0, round=True)


def worst_error(scene, fit, truth):
    points = scene.cloud.points[np.abs(scene.cloud.points).max(axis=1) < 4]
    return np.linalg.norm(truth.inverse()(fit.scan_from_project(points)) - points, axis=1).max()


@pytest.mark.parametrize(("room", "colours"), [(FURNISHED, False), (EMPTY, True), (ROUND, True)])
def test_any_similarity_is_found_by_shape_or_else_by_colour(room, colours):
    truth, scene = any_similarity(room.furniture + room.round), room.sparse(2000)
    fit = fit_scan(scene, thin(room.scan(move=truth, colours=colours)))
    assert worst_error(scene, fit, truth) < (0.02 if room.round else 0.01)
    assert not fit.already_in_frame and len(fit.warnings) == room.round
    assert fit.rmse / truth.scale == pytest.approx(0.005, rel=0.3) and 0.8 < fit.overlap < 0.97


def test_a_scan_of_half_the_room():
    truth, scene = any_similarity(3), FURNISHED.sparse()
    half = [piece.only(truth.inverse()(piece.points)[:, 0] > 0) for piece in FURNISHED.scan(move=truth)]
    fit = fit_scan(scene, thin(half))
    assert worst_error(scene, fit, truth) < 0.01 and fit.overlap < 0.6


def test_without_colours_a_symmetric_room_needs_pairs():
    truth, scene = any_similarity(4), EMPTY.sparse(1000)
    scan = thin(EMPTY.scan(move=truth, colours=False))
    with pytest.raises(NoFit, match=r"ambiguous.*turned by 180°.*no colours"):
        fit_scan(scene, scan)
    spots = scene.cloud.points[:4]
    picks = Picks(spots, truth(spots + np.random.default_rng(0).normal(0, 0.06, (4, 3))))
    assert worst_error(scene, fit_scan(scene, scan, picks), truth) < 0.01
    with pytest.raises(NoFit, match="project's columns come first"):
        fit_scan(scene, scan, Picks(picks.target, picks.source))


def test_a_different_room_is_refused_even_with_the_same_walls_and_coordinates(monkeypatch):
    rounds = search.Search.rounds
    monkeypatch.setattr(search.Search, "rounds", lambda self: [next(rounds(self))])  # the others only take longer
    with pytest.raises(NoFit, match="different place"):
        fit_scan(FURNISHED.sparse(1000), thin(Room(1).scan()))


@pytest.mark.parametrize(("shift", "in_frame"), [(0, True), (0.02, False)])
def test_a_scan_in_the_frame_is_noticed_though_the_room_is_symmetric(shift, in_frame):
    origin, scene = np.array([512_000.0, 5_400_000.0, 300.0]), EMPTY.sparse(1000)
    scan = thin(EMPTY.scan(move=Similarity(shift=origin + shift), colours=False))
    fit = fit_scan(replace(scene, origin=origin), scan)
    assert fit.already_in_frame == in_frame
    assert fit.scan_from_project(origin) - origin == pytest.approx(np.full(3, shift), abs=0.002 * (not in_frame))
