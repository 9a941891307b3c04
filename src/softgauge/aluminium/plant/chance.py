"""Random draws that belong to a cell and a purpose, whatever else is simulated beside or after them."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import kernel

LINE = 0  # cells count from 1; what the whole line shares is drawn as cell 0


@dataclass(frozen=True)
class Chance:
    """Draws shaped (kinds, cells, steps). More cells or more steps leave the earlier ones as they were."""

    seed: int
    cells: range
    steps: int

    def normal(self, purpose: str, kinds: int) -> Floats:
        return self._draw("standard_normal", purpose, kinds)

    def uniform(self, purpose: str, kinds: int) -> Floats:
        return self._draw("random", purpose, kinds)

    def wander(self, purpose: str, *memories: float) -> Floats:
        """First-order random processes of unit variance that start from zero, with time constants in steps."""
        paths = self.normal(purpose, len(memories))
        return np.array([smoothed(path, memory) for path, memory in zip(paths, memories, strict=True)])

    def line(self) -> "Chance":
        """The draws that all cells share."""
        return Chance(self.seed, range(LINE, LINE + 1), self.steps)

    def once(self) -> "Chance":
        """Draws made once for each cell."""
        return Chance(self.seed, self.cells, 1)

    def _draw(self, law: str, purpose: str, kinds: int) -> Floats:
        draws, key = np.empty((kinds, len(self.cells), self.steps)), crc32(f"{law} {purpose}".encode())
        for row, cell in enumerate(self.cells):
            draws[:, row] = getattr(np.random.default_rng([key, cell, self.seed]), law)((self.steps, kinds)).T
        return draws


def smoothed(shocks: Floats, memory: float) -> Floats:
    """Rows of white noise as first-order processes of the same variance, with a time constant in steps."""
    paths = shocks.copy()
    _smooth(paths, np.exp(-1 / memory))
    return paths


@kernel
def _smooth(shocks: Floats, kept: float) -> None:
    fresh = np.sqrt(1 - kept * kept)
    for row in range(shocks.shape[0]):
        level = 0.0
        for step in range(shocks.shape[1]):
            level = kept * level + fresh * shocks[row, step]
            shocks[row, step] = level
