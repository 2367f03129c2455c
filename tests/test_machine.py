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
