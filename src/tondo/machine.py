"""What this computer can spare, within the limits of any container that it runs in."""

import math
import os
import sys
from pathlib import Path

import psutil

from tondo.errors import TondoError

_CONTAINER = Path("/sys/fs/cgroup")


def cores() -> int:
    """The processors that this process may use, or `TONDO_THREADS`."""
    if threads := os.environ.get("TONDO_THREADS", "").strip():
        if not threads.isdecimal() or not int(threads):
            raise TondoError(f"TONDO_THREADS is {threads!r}. Set it to a whole number from 1 up, or unset it.")
        return int(threads)
    process = psutil.Process()
    count = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    quota, *period = _container("cpu.max")
    return count if quota == "max" else min(count, math.ceil(int(quota) / int(period[0])))


def free_memory() -> int:
    """Bytes that can be taken without swapping."""
    free, limit = int(psutil.virtual_memory().available), _container("memory.max")[0]
    if limit == "max":
        return free
    usage = _container("memory.stat")
    return min(free, int(limit) - int(usage[usage.index("anon") + 1]))


def peak_memory() -> int:
    """The most bytes that this process has held."""
    if sys.platform == "linux":  # there, getrusage would start from the parent's peak
        status = Path("/proc/self/status").read_text().split()
        return 1024 * int(status[status.index("VmHWM:") + 1])
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def threads_for(bytes_each: float) -> int:
    """How many tasks that each need so much memory can run at once."""
    return max(1, min(cores(), int(free_memory() / 2 / max(bytes_each, 1))))


def _container(setting: str) -> list[str]:
    file = _CONTAINER / setting
    return file.read_text().split() if file.exists() else ["max"]
