"""An expert's map: the concepts, which acts on which and in what direction, and the edges that rules add to it."""

import os
import tomllib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from softgauge.errors import InputError, unknown
from softgauge.fuzzy.tree import Rule
from softgauge.numerics.arrays import Floats

SIGNS = {"+": 1, "-": -1, "?": 0}
_MOST_CONCEPTS = 60
_MOST_BYTES = 100_000


class Concept(BaseModel):
    """A measured quantity, the recent change in one, or a decision that operators take."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = ""
    columns: tuple[str, ...] = ()  # what a plant's files may call it
    change_of: str | None = None
    decision: bool = False
    terms: int = Field(default=3, ge=2, le=5)


@dataclass(frozen=True)
class Edge:
    """`source` raises (1) or lowers (-1) `target`, or may do either (0)."""

    source: str
    target: str
    sign: int
    discovered: bool = False


@dataclass(frozen=True)
class ExpertMap:
    """Concepts by key, and their edges. The first decision is the dose.

    Days are good examples when each column in `calm` is at or below its upper quartile.
    """

    concepts: Mapping[str, Concept]
    edges: tuple[Edge, ...]
    calm: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.decisions:
            raise InputError("The map has no decision. Give the dose's concept `decision = true`.")
        for key in (key for edge in self.edges for key in (edge.source, edge.target)):
            if key not in self.concepts:
                raise unknown("concept", key, self.concepts)
        for edge in self.edges:
            if edge.source == edge.target:
                raise InputError(f"The concept {edge.source!r} has an edge to itself. Remove it.")
        measured = [key for key, concept in self.concepts.items() if not (concept.change_of or concept.decision)]
        for concept in self.concepts.values():
            if concept.change_of and concept.change_of not in measured:
                raise unknown("measured concept", concept.change_of, measured)

    @property
    def decisions(self) -> list[str]:
        return [key for key, concept in self.concepts.items() if concept.decision]

    @property
    def inputs(self) -> list[str]:
        return [key for key, concept in self.concepts.items() if not concept.decision]

    @property
    def signs(self) -> Floats:
        """The sign of each edge by source and target, with NaN where there is none."""
        keys = list(self.concepts)
        signs = np.full((len(keys), len(keys)), np.nan)
        for edge in self.edges:
            signs[keys.index(edge.source), keys.index(edge.target)] = edge.sign
        return signs

    def name(self, key: str) -> str:
        """A concept in words."""
        concept = self.concepts[key]
        return concept.name or (f"change in {self.name(concept.change_of)}" if concept.change_of else key)

    def only(self, keys: Collection[str]) -> Self:
        """The map of these concepts and their changes."""
        concepts = {key: concept for key, concept in self.concepts.items() if (concept.change_of or key) in keys}
        edges = tuple(edge for edge in self.edges if edge.source in concepts and edge.target in concepts)
        return replace(self, concepts=concepts, edges=edges)


class _MapFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    concepts: dict[str, Concept] = Field(max_length=_MOST_CONCEPTS)
    edges: dict[str, dict[str, Literal["+", "-", "?"]]]
    calm: tuple[str, ...] = ()


def read_map(path: str | os.PathLike[str]) -> ExpertMap:
    """Read an expert's map from its TOML file."""
    try:
        if Path(path).stat().st_size > _MOST_BYTES:
            raise InputError(f"A map may hold at most {_MOST_BYTES:,} bytes.")
        file = _MapFile.model_validate(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        edges = (Edge(source, to, SIGNS[sign]) for source, row in file.edges.items() for to, sign in row.items())
        return ExpertMap(file.concepts, tuple(edges), file.calm)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except OSError as error:
        raise InputError(f"Cannot read the map {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot use the map {path} (a TOML file in UTF-8): {error}") from None


def convincing(rules: Sequence[Rule[int]], beta: float = 0.7) -> list[Rule[int]]:
    """The rules that are true to at least `beta`, on at least 5% of the cases."""
    return [rule for rule in rules if rule.truth >= beta and rule.support >= 0.05]


def amend(expert: ExpertMap, rules: Mapping[str, Sequence[Rule[int]]], beta: float = 0.7) -> ExpertMap:
    """The map with the edges that each concept's convincing rules reveal. No edge is removed or turned round."""
    leaning: dict[tuple[str, str], float] = defaultdict(float)
    for target, found in rules.items():
        for rule in convincing(found, beta):
            for source, level in rule.conditions.items():
                leaning[source, target] += rule.truth * level * rule.conclusion
    leaning |= {(concept.change_of, key): 1.0 for key, concept in expert.concepts.items() if concept.change_of}
    linked = {(edge.source, edge.target) for edge in expert.edges}
    added = [
        Edge(*pair, sign=int(lean > 1e-9) - int(lean < -1e-9), discovered=True)
        for pair, lean in leaning.items()
        if pair not in linked
    ]
    return replace(expert, edges=(*expert.edges, *added))
