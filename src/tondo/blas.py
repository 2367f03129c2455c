"""Our matrices are small, so BLAS's own threads only spin: for ten times as long, on a busy machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import get_cached_controller


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. It holds the libraries that are loaded already, and then gives them their threads back."""
    with get_cached_controller().limit(limits=1, user_api="blas"):
        yield
