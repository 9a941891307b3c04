"""The search for sharp dead times, which windows that widen with age would blur."""

import numpy as np

from softgauge.numerics.arrays import Floats, Ints
from softgauge.sensor.default.history import History
from softgauge.sensor.default.kernel import Kernel
from softgauge.sensor.tape import Windows

MOST_CANDIDATES, MOST_FOUND = 6000, 24
_FINENESS = 40  # the narrowest window tried is this many times shorter than its lag


def candidates(history: History, kernel: Kernel) -> Windows:
    """Narrow windows at every lag, for as many of the most relevant inputs as can be afforded."""
    spans, lag = list[tuple[int, int]](), 1
    while lag < history.edges[-1]:
        width = 1 + lag // _FINENESS
        spans += [(lag, width), (lag, 4 * width)] if len(spans) % 3 == 0 else [(lag, width)]
        lag += width
    relevance = kernel.relevance[:, : history.inputs * history.lags].reshape(2, history.inputs, -1)
    inputs = np.argsort(-(relevance**2).sum(axis=(0, 2)))[: MOST_CANDIDATES // max(len(spans), 1)]
    lags, widths = np.tile(np.reshape(spans, (-1, 2)).T.astype(float), len(inputs))
    return Windows(np.repeat(inputs, len(spans)), lags, widths)


def pursue(columns: Floats, values: Floats) -> Ints:
    """The columns that explain more of `values` than the best of so many would by chance. Both must be whitened."""
    threshold, found = 2 * np.log(columns.shape[1] + 1) + 6, list[int]()
    floor = 1e-6 * (columns**2).sum(axis=0) + 1e-12
    while len(found) < min(MOST_FOUND, len(values) // 10, columns.shape[1]):
        overlap, power = values @ columns, np.einsum("ij,ij->j", columns, columns) + floor
        best = int(np.argmax(overlap**2 / power))
        chosen = columns[:, best] / np.sqrt(power[best])
        rest = values - chosen * (chosen @ values)
        # A few spikes can line up by chance, so the residuals where this column is large must be small too.
        if (chosen @ values) ** 2 <= threshold * max(np.mean(rest**2), chosen**2 @ rest**2):
            break
        found.append(best)
        columns, values = columns - np.outer(chosen, chosen @ columns), rest
    return np.array(found, dtype=np.int64)
