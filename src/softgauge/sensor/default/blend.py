"""Several processes as one member, each weighted by the errors it has made and by how sure it is now."""

from dataclasses import dataclass, replace

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.threads import in_parallel
from softgauge.sensor.default import warp
from softgauge.sensor.default.history import History
from softgauge.sensor.default.process import Process
from softgauge.sensor.member import Batch

_PIECE = 512  # rows or results handled at once
_WORTH_SHARING = 128  # rows; for fewer, waking a thread costs more than it saves
_REFIT_GROWTH = 16  # the shared weights are refitted when the results have grown by one part in this many
_HALF_SHARP = 500  # results. With few, the process that overfits most has the best record, so weights stay near equal
_KEEP = 0.995  # of the record, per result
_PRIOR_ERRORS = 2.0  # as if every process had made these, which draws the weights towards equal


@dataclass
class Blend:
    history: History
    processes: list[Process]
    record: Floats  # fading sums, for each process: its share of the squared errors, its log variance, and one
    trust: Floats  # its usual variance over its usual squared error
    sharpness: float = 0.0
    learnt: int = 0
    refit_at: int = 1

    @classmethod
    def start(cls, history: History, processes: list[Process]) -> "Blend":
        record = np.outer([_PRIOR_ERRORS, 0, 0], np.ones(len(processes)))
        return cls(history, processes, record, np.ones(len(processes)))

    def replay(self, batch: Batch) -> tuple[Floats, Floats]:
        out = np.ones((2, len(batch.rows), 1))
        needed = np.ones(len(batch.rows), bool) if batch.needed is None else batch.needed.copy()
        needed[batch.due] = needed[:1] = True  # even one row tells the tape how far back it must keep
        kept = np.flatnonzero(needed)
        out[:, kept, 0] = self._estimate(replace(batch, rows=batch.rows[kept], due=kept.searchsorted(batch.due)))
        return out[0], out[1]

    def _estimate(self, batch: Batch) -> Floats:
        out = np.empty((2, len(batch.rows)))
        row = first = 0
        while row < len(batch.rows):
            last = first + min(self.refit_at - self.learnt, _PIECE)
            end = min(row + _PIECE, len(batch.rows))
            if last <= len(batch.due) and batch.due[last - 1] < end:
                end = int(batch.due[last - 1])
            else:
                last = int(np.searchsorted(batch.due, end))
            out[:, row:end] = self._advance(batch, slice(row, end), slice(first, last))
            if self.learnt == self.refit_at:
                self._refit()
            row, first = end, last
        return out

    def _advance(self, batch: Batch, rows: slice, results: slice) -> tuple[Floats, Floats]:
        """Replay a stretch of the batch within which no refit falls."""
        tape, due = batch.tape, batch.due[results]
        piece = Batch(tape, batch.rows[rows], batch.samples[results], batch.values[results], due - rows.start)
        delay = batch.rows.time[due] - piece.samples.time
        columns = self.history.at(tape, piece.rows, piece.samples)

        def advance(process: Process) -> tuple[Floats, Floats, Floats]:
            mean, variance = process.advance(piece, columns, delay)
            return *warp.from_latent(mean, variance, process.bend), variance

        spread = in_parallel if len(columns) >= _WORTH_SHARING else map
        means, variances, latent = np.stack(list(spread(advance, self.processes)), axis=-1)
        said = tape.column("blend", 2 * len(self.processes))
        said[piece.rows.position] = np.hstack([means, latent])
        self._score(piece.values, *np.hsplit(said[piece.samples.position], 2))

        weights = (self.trust / latent) ** self.sharpness
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * means).sum(axis=1)
        return mean, (weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)

    def _score(self, values: Floats, means: Floats, variances: Floats) -> None:
        """Add what was said at the samples' times to the record. However wild a result is, it counts as one."""
        errors = (values - means) ** 2
        shares = errors / (errors + variances).mean(axis=1, keepdims=True)
        fading = _KEEP ** np.arange(len(values))[::-1]
        self.record = _KEEP ** len(values) * self.record + fading @ [shares, np.log(variances), np.ones_like(shares)]
        self.learnt += len(values)

    def _refit(self) -> None:
        for process in self.processes:
            process.refit()
        errors, log_variances, count = self.record
        self.trust = np.exp(log_variances / count) / (errors + 1e-9)
        self.sharpness = 2 * self.learnt / (self.learnt + _HALF_SHARP)
        self.refit_at += 1 + self.learnt // _REFIT_GROWTH
