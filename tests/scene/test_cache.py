import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tondo.scene.cache import PictureCache


def misses_by_epoch(cache, keys, epochs):
    rng, made = np.random.default_rng(0), []

    def make():
        made[-1] += 1
        return np.zeros(10, np.uint8)

    for _ in range(epochs):
        made.append(0)
        for key in rng.permutation(keys):
            cache.get(key, make)
    return made


def test_shuffled_epochs_miss_only_what_cannot_fit():
    assert misses_by_epoch(PictureCache(600), range(100), 6) == [100] + [40] * 5
    assert misses_by_epoch(PictureCache(1000), range(100), 2) == [100, 0]
    assert misses_by_epoch(PictureCache(5), range(3), 4) == [3] * 4


def test_values_that_are_no_longer_wanted_give_way():
    cache = PictureCache(600)
    misses_by_epoch(cache, range(100), 2)
    assert misses_by_epoch(cache, range(100, 150), 4)[-1] == 0


def test_memory_levels_off_under_threads():
    cache, made = PictureCache(20 * 800), []

    def fetch(key):
        value = cache.get(key, lambda: np.full(100, key, np.int64))
        made.append(weakref.ref(value))
        return value[0]

    keys = np.random.default_rng(0).integers(0, 300, 3000).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fetch, keys)) == keys
    alive = {id(value()) for value in made if value() is not None}
    assert len(alive) * 800 == cache.nbytes == 20 * 800
