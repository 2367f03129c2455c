"""The one thread pool. Kernels release the GIL, so ordinary threads run them and no OpenMP runtime is needed."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np

from tondo.blas import one_blas_thread
from tondo.machine import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = cores()


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, THREADS - 1), thread_name_prefix="tondo")


def _on_threads(threads: int, work: Callable[..., None], *arguments: Any) -> None:
    """The caller works too, and never waits for a helper that has not started, so calls may nest."""
    job = [partial(work, *arguments)]  # a cancelled helper stays queued, and must not keep the arguments alive
    helpers = [_helpers().submit(lambda: job[0]()) for _ in range(threads - 1)]
    try:
        work(*arguments)
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
        job.clear()
    for helper in started:
        helper.result()


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Run `kernel(tickets, *arguments)` on every thread. Each loops over `claimed(tickets, count)`."""
    _on_threads(THREADS, kernel, np.zeros(1, np.int64), *arguments)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int = THREADS) -> list[Result]:
    """`function` of each item, in order. After an error, no further item is begun."""
    waiting: SimpleQueue[tuple[int, Item]] = SimpleQueue()
    for entry in enumerate(items):
        waiting.put(entry)
    results: dict[int, Result] = {}
    failed = False

    def work() -> None:
        nonlocal failed
        while not failed:
            try:
                index, item = waiting.get_nowait()
            except Empty:
                return
            try:
                results[index] = function(item)
            except BaseException:
                failed = True
                raise

    with one_blas_thread():
        _on_threads(min(threads, THREADS), work)
    return [results[index] for index in range(len(results))]
