import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tondo.kernels.pool import parallel_map


def blas_threads(_=None):
    return {own["num_threads"] for own in threadpool_info() if own.get("threading_layer") == "pthreads"}


def test_blas_has_one_thread_while_ours_work_and_gets_its_own_back():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no threads of its own")
        assert parallel_map(blas_threads, range(4)) == [{1}] * 4
        assert blas_threads() == {2}
