"""What a paper claims, and what one run of its experiments says about that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from scipy.stats import spearmanr

from softgauge.numerics import significance
from softgauge.numerics.arrays import Floats
from softgauge.report.page import Block, shown

ALPHA = 0.05


class Verdict(StrEnum):
    HELD = "Held"
    UNCLEAR = "Held, but could be chance"
    FAILED = "Did not hold"
    UNTESTABLE = "Cannot be tested"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str

    @classmethod
    def of(cls, true: object, evidence: str) -> Self:
        return cls(Verdict.HELD if true else Verdict.FAILED, evidence)

    @classmethod
    def untestable(cls, reason: str) -> Self:
        return cls(Verdict.UNTESTABLE, reason)


@dataclass(frozen=True)
class Claim:
    """A published claim, tried as the paper tried it and, where there is one, in a stricter test."""

    text: str
    protocol: Finding
    strict: Finding | None = None


@dataclass(frozen=True)
class Account:
    """A paper's experiments as they came out. `practical` sets its method against simple baselines, causally."""

    claims: list[Claim]
    practical: str
    blocks: list[Block]


@dataclass(frozen=True)
class Standing:
    """The errors of several methods, with the paper's own, the `subject`, tested against each of the others."""

    subject: str
    errors: dict[str, float]
    ranks: dict[str, float]  # the mean over the runs or blocks; they give a test its direction
    p: dict[str, float]

    @classmethod
    def of(cls, scores: Mapping[str, Floats], paired: bool = True) -> Self:
        """From each method's score in every run, the subject's first. The p-values get Holm's correction."""
        subject, *rivals = scores
        test = significance.signed_rank if paired else significance.rank_sum
        p = significance.holm([test(scores[subject], scores[rival]) for rival in rivals])
        ranks = significance.friedman(np.column_stack(list(scores.values()))).mean_ranks
        return cls(
            subject,
            {name: float(np.nan_to_num(np.mean(values), nan=np.inf)) for name, values in scores.items()},
            dict(zip(scores, ranks.tolist(), strict=True)),
            dict(zip(rivals, p.tolist(), strict=True)),
        )

    def clearly_beats(self, rival: str) -> bool:
        return self.p[rival] < ALPHA and self.ranks[self.subject] < self.ranks[rival]

    def beats(self, rivals: Sequence[str], clearly: bool = False) -> Finding:
        """Whether the subject's error is below each rival's. `clearly` is for a claim of significance."""
        if missing := [name for name in (self.subject, *rivals) if name not in self.errors]:
            return Finding.untestable(f"There is no result for {listed(missing)}.")
        own, nearest = self.errors[self.subject], min(rivals, key=self.errors.__getitem__)
        figures = f"{shown(own)} against {shown(self.errors[nearest])} for {nearest}"
        if own >= self.errors[nearest]:
            return Finding(Verdict.FAILED, f"{figures} (p = {shown(self.p[nearest], 2)}).")
        if close := [rival for rival in rivals if not self.clearly_beats(rival)]:
            verdict = Verdict.FAILED if clearly else Verdict.UNCLEAR
            if close == [nearest]:
                return Finding(verdict, f"{figures} (p = {shown(self.p[nearest], 2)}).")
            return Finding(verdict, f"{figures}; not clearly apart from {listed(close)}.")
        return Finding(Verdict.HELD, f"{figures} (p ≤ {shown(max(self.p[rival] for rival in rivals), 2)}).")

    def follows(self, order: Sequence[Sequence[str]]) -> Finding:
        """Whether the errors rise from each group of names to the next."""
        places = {name: place for place, group in enumerate(order) for name in group}
        if missing := [name for name in places if name not in self.errors]:
            return Finding.untestable(f"There is no result for {listed(missing)}.")
        errors = [self.errors[name] for name in places]
        if min(errors) == max(errors):
            return Finding.of(False, "The errors are all equal.")
        kept = all(self.errors[a] < self.errors[b] for a in places for b in places if places[a] < places[b])
        agreement = spearmanr(list(places.values()), errors).statistic
        found = ", ".join(sorted(places, key=self.errors.__getitem__))
        return Finding.of(kept, f"Best first, {found}. Rank correlation {agreement:.2f}.")


def everywhere(findings: Mapping[str, Finding]) -> Finding:
    """A claim about several cases, such as functions or targets, is as good as the worst of them."""
    worst = next(
        verdict
        for verdict in (Verdict.FAILED, Verdict.UNTESTABLE, Verdict.UNCLEAR, Verdict.HELD)
        if any(finding.verdict == verdict for finding in findings.values())
    )
    if len(findings) <= 2:
        return Finding(worst, " ".join(f"{case}: {finding.evidence}" for case, finding in findings.items()))
    words = {Verdict.HELD: "True", Verdict.UNCLEAR: "Narrowly true", Verdict.FAILED: "Not true"}
    cases = {verdict: [case for case in findings if findings[case].verdict == verdict] for verdict in Verdict}
    told = [f"{words.get(verdict, 'Not tested')} for {listed(names)}." for verdict, names in cases.items() if names]
    return Finding(worst, " ".join(told))


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
