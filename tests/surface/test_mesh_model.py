import numpy as np
import pytest
from photo_samples import pattern

from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.textured import TexturedMesh
from tondo.surface.model import MeshModel

TEXTURE = pattern(size=(64, 48))


def poster(samples):
    """64 by 48 units, at a depth of 10."""
    uv, faces = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]]), np.array([[0, 1, 2], [0, 2, 3]])
    corners = np.column_stack([(uv - 0.5) * [64, 48], np.full(4, 10)])
    return MeshModel(TexturedMesh(corners, faces, corners * 0, uv[faces], TEXTURE, np.ones(2, bool)), samples)


def test_a_poster_at_half_size_is_its_texture_reduced():
    seen = poster(2).render(Camera(Lens.pinhole(32, 24, 5, 5, 16, 12), np.eye(4)))
    assert 255 * seen.colour == pytest.approx(TEXTURE.reshape(24, 2, 32, 2, 3).mean(axis=(1, 3)), abs=0.1)
    assert seen.depth == pytest.approx(10)


def test_a_pixel_on_the_edge_is_partly_covered():
    seen = poster(4).render(Camera(Lens.pinhole(400, 24, 5, 5, 200.25, 12), np.eye(4)))
    assert seen.alpha[5, [183, 184, 185, 216, 217]].tolist() == [0, 0.75, 1, 0.25, 0]
    assert not seen.colour[:, :184].any()
