"""Whose program is at the other end of a connection within this computer. Only Linux tells."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_TABLES = Path("/proc/net/tcp"), Path("/proc/net/tcp6")
_ROOT = 0
TELLS = sys.platform == "linux"


def is_another_users(their_port: int, our_port: int) -> bool:
    """Root may read everything anyway. Under sudo, the browser is that of whoever typed it."""
    if sys.platform != "linux":
        return False
    user = os.geteuid() or int(os.environ.get("SUDO_UID", _ROOT))
    ends = f"{their_port:04X}", f"{our_port:04X}"
    for table in _TABLES:
        with suppress(OSError):
            rows = map(str.split, table.read_text(encoding="ascii").splitlines())
            if any((row[1][-4:], row[2][-4:]) == ends and int(row[7]) not in (user, _ROOT) for row in rows):
                return True
    return False
