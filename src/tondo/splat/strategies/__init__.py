"""Interchangeable ways to start, schedule and grow a splat."""

from collections.abc import Callable

from tondo.splat.strategies.base import Strategy
from tondo.splat.strategies.classic import Original, Splatfacto
from tondo.splat.strategies.held import Held
from tondo.splat.strategies.mcmc import Mcmc
from tondo.splat.strategies.on_scan import OnScan
from tondo.splat.strategies.turntable import default_strategy
from tondo.training.dataset import Dataset

STRATEGIES: dict[str, Callable[[Dataset, float], Strategy]] = {
    "splat": default_strategy,
    "surface": Held,
    "3dgs": Original,
    "splatfacto": Splatfacto,
    "mcmc": Mcmc,
}


def strategy_for(method: str, data: Dataset, work: float) -> Strategy:
    """With a scan, every method is held to it."""
    free = STRATEGIES[method]
    return OnScan(data, work, free) if data.scan and free is not Held else free(data, work)
