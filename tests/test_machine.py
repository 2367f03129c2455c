import subprocess
import sys

import pytest

from tondo import TondoError, machine


def test_a_containers_limits_are_respected(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "memory.max").write_text("9000\n")
    (tmp_path / "memory.stat").write_text("anon 2000\nfile 6000\n")
    monkeypatch.setattr(machine, "_CONTAINER", tmp_path)
    monkeypatch.delenv("TONDO_THREADS", raising=False)
    assert (machine.cores(), machine.free_memory()) == (1, 7000)


@pytest.mark.parametrize("threads", ["auto", "0", "-2"])
def test_a_wrong_thread_count_is_explained(monkeypatch, threads):
    monkeypatch.setenv("TONDO_THREADS", threads)
    with pytest.raises(TondoError, match="TONDO_THREADS"):
        machine.cores()


def test_a_childs_peak_memory_is_its_own_and_outlasts_what_was_freed():
    ballast = b"x" * 300_000_000
    code = "from tondo.machine import peak_memory; b'x' * int(1e8); print(peak_memory())"
    assert 1e8 < int(subprocess.check_output([sys.executable, "-c", code])) < len(ballast)
