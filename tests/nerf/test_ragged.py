"""LLVM has an instruction for some of these only with AVX-512, and elsewhere takes another road."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest

from tondo.kernels.memory import load, store
from tondo.kernels.ragged import packed


@numba.njit
def keep_the_positive(rows):
    for row in range(len(rows)):
        store(rows, (row, 0), packed(load(rows, (row, 0)) > 0.0, load(rows, (row, 0))))


def pack_every_choice_of_lanes():
    chosen = np.arange(2**16)[:, None] >> np.arange(16) & 1
    rows = ((2 * chosen - 1) * np.arange(1, 17)).astype(np.float32)
    expected = np.take_along_axis(rows.clip(0), np.argsort(-chosen, kind="stable"), 1)
    keep_the_positive(rows)
    assert np.array_equal(rows, expected)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it emulates an older x86 processor")
def test_lanes_are_packed_on_a_processor_with_only_avx2():
    older = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, __file__], env=older, check=True)


if __name__ == "__main__":
    pack_every_choice_of_lanes()
