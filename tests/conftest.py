import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tondo.simulation.capture import simulate_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of outside data, which may not be redistributed."""
    folder = Path(os.environ.get("TONDO_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no outside test data at {folder}; set TONDO_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def amphora(tmp_path_factory):
    """A tiny simulated data set with true cameras. Leave it unchanged, or use `project`."""
    folder = tmp_path_factory.mktemp("amphora")
    simulate_dataset(folder, photos=24, size=(96, 72))
    return folder


@pytest.fixture
def project(amphora, tmp_path):
    return shutil.copytree(amphora, tmp_path / "project")
