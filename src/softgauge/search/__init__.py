"""Population optimisers on one ask/tell contract, and `minimize` to drive any of them."""

from softgauge.search.methods import METHODS, create, minimize
from softgauge.search.optimiser import Optimiser

__all__ = ["METHODS", "Optimiser", "create", "minimize"]
