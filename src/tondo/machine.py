"""What this computer can spare."""

import os
from pathlib import Path

import psutil

_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


def cores() -> int:
    """The processors that this process may use, or `TONDO_THREADS`."""
    if threads := os.environ.get("TONDO_THREADS", "").strip():
        return max(1, int(threads))
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def free_memory() -> int:
    """Bytes that can be taken without swapping, or without passing a container's limit."""
    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_MEMORY.read_text().strip() if _CONTAINER_MEMORY.exists() else "max"
    return min(free, int(limit)) if limit.isdigit() else free
