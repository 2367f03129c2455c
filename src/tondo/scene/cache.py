"""Pictures kept in memory, within a budget."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, Protocol, TypeVar


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=_Sized)


class PictureCache(Generic[Value]):
    """A thread-safe cache for values that are each wanted once an epoch.

    Dropping the least recently used value would drop just those that the epoch has yet to reach. So a full cache
    keeps what it has, and gives up a value only once it has gone unused for a whole epoch: that is, while some other
    key was missed three times.
    """

    def __init__(self, budget_bytes: int) -> None:
        self.budget_bytes = budget_bytes
        self.nbytes = 0
        self._held: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()  # with its last use, oldest first
        self._misses: dict[Hashable, tuple[int, int]] = {}  # the last two
        self._clock = 0
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value held for `key`, or else `make()`, which runs outside the lock."""
        with self._lock:
            self._clock += 1
            if key in self._held:
                value, _ = self._held.pop(key)
                self._held[key] = value, self._clock
                return value
        value = make()
        with self._lock:
            if key not in self._held and value.nbytes <= self.budget_bytes:
                self._offer(key, value)
        return value

    def _offer(self, key: Hashable, value: Value) -> None:
        earlier, latest = self._misses.pop(key, (0, 0))
        room = self.budget_bytes - value.nbytes
        while self.nbytes > room and next(iter(self._held.values()))[1] < earlier:
            self.nbytes -= self._held.popitem(last=False)[1][0].nbytes
        if self.nbytes <= room:
            self._held[key] = value, self._clock
            self.nbytes += value.nbytes
        else:
            self._misses[key] = latest, self._clock
