import os
import subprocess
import sys
import time

import psutil
import pytest

from tondo import Event, TondoError
from tondo.child import ChildCrash, run_child
from tondo.progress import silent

WORKER = """
import os, time
from tondo import Event, TondoError
from tondo.child import serve

print("noise while importing", end="", flush=True)

def work(request, progress):
    os.write(1, b"native noise\\xff")
    os.write(2, b"more noise\\n" * 20_000)
    progress(Event("work", str(os.getpid()), 0.5))
    match request["do"]:
        case "refuse": raise TondoError("Take more photos.")
        case "raise": raise ValueError("no good")
        case "abort": os.abort()
        case "wait": time.sleep(60)
    return request

serve(work)
"""


@pytest.fixture(autouse=True)
def worker(tmp_path, monkeypatch):
    (tmp_path / "worker.py").write_text(WORKER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def test_answers_and_progress_arrive_and_noise_does_not(capfd):
    events, request = [], {"do": "echo", "text": "é\n\udcff" * 100_000}
    assert run_child("worker", request, events.append, "working") == request
    assert events == [Event("work", events[0].message, 0.5)]
    assert capfd.readouterr() == ("", "")


def test_a_users_mistake_keeps_its_message():
    with pytest.raises(TondoError, match=r"^Take more photos.$"):
        run_child("worker", {"do": "refuse"}, silent, "working")


@pytest.mark.parametrize(
    ("module", "action", "cause"), [("worker", "abort", ""), ("worker", "raise", "no good"), ("absent", "", "absent")]
)
def test_a_crash_is_a_plain_message(module, action, cause):
    with pytest.raises(ChildCrash, match=f"^Matching stopped: it crashed .*{cause}") as caught:
        run_child(module, {"do": action}, silent, "matching")
    assert "\n" not in str(caught.value)


def test_ctrl_c_ends_the_child():
    def interrupt(event):
        raise KeyboardInterrupt(event.message)

    with pytest.raises(KeyboardInterrupt) as caught:
        run_child("worker", {"do": "wait"}, interrupt, "working")
    assert not is_alive(int(caught.value.args[0]))


def test_the_child_ends_when_its_parent_is_killed():
    script = "import tondo.child as c; c.run_child('worker', {'do': 'wait'}, lambda e: print(e.message), '')"
    with subprocess.Popen([sys.executable, "-u", "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    for _ in range(600):
        if not is_alive(child):
            return
        time.sleep(0.05)
    pytest.fail("the child outlived its parent")


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
