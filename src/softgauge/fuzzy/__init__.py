"""Fuzzy clustering, decision trees and cognitive maps (Yue, Gui, Chen, Zeng and Xie, 2019), with their baselines."""

from softgauge.fuzzy.baselines import FuzzyController, LinearProgram
from softgauge.fuzzy.clustering import efkm, fkm
from softgauge.fuzzy.expert import Concept, Edge, ExpertMap, amend, read_map
from softgauge.fuzzy.inference import Dynamics, Settled, settle
from softgauge.fuzzy.learning import Learnt, learn_weights
from softgauge.fuzzy.model import CognitiveMap, MapSettings, fit_map
from softgauge.fuzzy.terms import Scale, Terms, cumulative_change
from softgauge.fuzzy.tree import Rule, classify, grow_tree

__all__ = [
    "CognitiveMap",
    "Concept",
    "Dynamics",
    "Edge",
    "ExpertMap",
    "FuzzyController",
    "Learnt",
    "LinearProgram",
    "MapSettings",
    "Rule",
    "Scale",
    "Settled",
    "Terms",
    "amend",
    "classify",
    "cumulative_change",
    "efkm",
    "fit_map",
    "fkm",
    "grow_tree",
    "learn_weights",
    "read_map",
    "settle",
]
