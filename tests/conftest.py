import os
import shutil
import socket
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import settings

from tondo.pipeline.devices import choose_device
from tondo.progress import silent
from tondo.simulation.capture import simulate_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

if "cpu" in version("torch") or not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")  # before Triton is imported


@pytest.fixture(autouse=True)
def on_the_cpu(request, monkeypatch):
    """Only the tests that are about a card see one."""
    if "gpu" not in request.node.nodeid:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def card(monkeypatch):
    """A real one where there is one, and otherwise Triton's interpreter."""
    interpreter = pytest.importorskip("triton.runtime.interpreter")
    # It spends 40% of its time on patching the language again at each inner call, and on checks that it then discards.
    patch_once = cache(interpreter._patch_lang)

    def call(function, *arguments, **keywords):
        patch_once(function.fn)
        return function.rewrite()(*arguments, **keywords)

    monkeypatch.setattr(interpreter.InterpretedFunction, "__call__", call)
    options = interpreter.InterpreterOptions(sanitize_overflow=False)
    monkeypatch.setattr(interpreter.interpreter_builder, "options", options)
    return choose_device("cuda", silent)


@pytest.fixture
def gpu_back_end(card):
    from tondo.splat.raster.gpu.back_end import GpuBackEnd

    return GpuBackEnd


@pytest.fixture(scope="session")
def data():
    """The folder of outside data, which may not be redistributed."""
    folder = Path(os.environ.get("TONDO_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no outside test data at {folder}; set TONDO_TEST_DATA")
    return folder


@pytest.fixture
def network():
    """Camera discovery broadcasts, so it may run only where loopback is all there is."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("this test needs a network namespace of its own; run `make test-system`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's studio settings."""
    file = tmp_path_factory.getbasetemp() / os.urandom(6).hex() / "studio.toml"
    monkeypatch.setattr("tondo.formats.studio.settings.user_config_path", lambda *_, **__: file.parent)
    return file


@pytest.fixture(scope="session")
def amphora(tmp_path_factory):
    """A tiny simulated data set with true cameras. Leave it unchanged, or use `project`."""
    folder = tmp_path_factory.mktemp("amphora")
    simulate_dataset(folder, photos=24, size=(96, 72))
    return folder


@pytest.fixture
def project(amphora, tmp_path):
    return shutil.copytree(amphora, tmp_path / "project")
