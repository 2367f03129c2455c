"""Interchangeable ways to start, schedule and grow a splat."""

from tondo.splat.strategies.base import Strategy
from tondo.splat.strategies.classic import Original, Splatfacto
from tondo.splat.strategies.default import Default
from tondo.splat.strategies.mcmc import Mcmc

STRATEGIES: dict[str, type[Strategy]] = {"splat": Default, "3dgs": Original, "splatfacto": Splatfacto, "mcmc": Mcmc}
