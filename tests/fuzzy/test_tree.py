"""Yuan and Shaw's sixteen cases of weather and sport."""

import numpy as np
import pytest

from softgauge.fuzzy import classify, grow_tree
from softgauge.fuzzy.tree import ambiguity, split_ambiguity, truth

TABLE = """
Sunny      .9 .8  0 .2  0  0  0  0  1 .9 .7 .2 .9  0  0  1
Cloudy     .1 .2 .7 .7 .1 .7 .3  1  0 .1 .3 .6 .1 .9  0  0
Rain        0  0 .3 .1 .9 .3 .7  0  0  0  0 .2  0 .1  1  0
Hot         1 .6 .8 .3 .7  0  0  0  1  0  1  0 .2  0  0 .5
Mild        0 .4 .2 .7 .3 .3  0 .2  0 .3  0  1 .8 .9  0 .5
Cool        0  0  0  0  0 .7  1 .8  0 .7  0  0  0 .1  1  0
Humid      .8  0 .1 .2 .5 .7  0 .2 .6  0  1 .3 .1 .1  1  0
Windy      .4  0 .2 .3 .5 .4 .1  0 .7 .9 .2 .3  1 .7 .8  0
Volleyball  0  1 .3 .9  0 .2  0 .7 .2  0 .4 .7  0  0  0 .8
Swimming   .8 .7 .6 .1  0  0  0  0 .8 .3 .7 .2  0  0  0 .6
Lifting    .2  0 .1  0  1 .8  1 .3  0 .7  0 .1  1  1  1  0
"""
TERM = {name: np.array(cells, float) for name, *cells in map(str.split, TABLE.strip().splitlines())}
TERM |= {"Normal": 1 - TERM["Humid"], "NotWindy": 1 - TERM["Windy"]}


def terms(names):
    return {name: TERM[name] for name in names.split()}


WEATHER = {
    "Outlook": terms("Sunny Cloudy Rain"),
    "Temperature": terms("Hot Mild Cool"),
    "Humidity": terms("Humid Normal"),
    "Wind": terms("Windy NotWindy"),
}
SPORTS = terms("Volleyball Swimming Lifting")
CLASSES = np.array(list(SPORTS.values()))


def test_ambiguity():
    assert ambiguity([0.2, 1, 0.5]) == pytest.approx(0.427667, abs=1e-6)
    assert ambiguity([1, 1, 1]) == pytest.approx(np.log(3))


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0.5, [0.5175, 0.4804, 0.8400, 0.5508]), (0, [0.6217, 0.5611, 0.8648, 0.6586])]
)
def test_ambiguity_of_each_attribute(alpha, expected):
    found = [split_ambiguity(list(attribute.values()), CLASSES, alpha) for attribute in WEATHER.values()]
    assert found == pytest.approx(expected, abs=5e-5)


def test_truth():
    assert truth(TERM["Hot"], CLASSES) == pytest.approx([0.3770, 0.6721, 0.1967], abs=5e-5)


@pytest.mark.parametrize(
    ("branch", "attribute", "before", "after"), [("Hot", "Outlook", 0.4479, 0.3256), ("Mild", "Wind", 0.8274, 0.1750)]
)
def test_a_split_lowers_a_branchs_ambiguity(branch, attribute, before, after):
    parts = [np.minimum(TERM[branch], term) for term in WEATHER[attribute].values()]
    assert split_ambiguity([TERM[branch]], CLASSES, 0.5) == pytest.approx(before, abs=5e-5)
    assert split_ambiguity(parts, CLASSES, 0.5) == pytest.approx(after, abs=5e-5)


def test_the_six_rules():
    found = {(*rule.conditions.values(), rule.conclusion): rule.truth for rule in grow_tree(WEATHER, SPORTS)}
    expected = {
        ("Hot", "Sunny", "Swimming"): 0.8537,
        ("Hot", "Cloudy", "Swimming"): 0.7222,
        ("Hot", "Rain", "Lifting"): 0.7273,
        ("Mild", "Windy", "Lifting"): 0.8125,
        ("Mild", "NotWindy", "Volleyball"): 0.7838,
        ("Cool", "Lifting"): 0.8837,
    }
    assert found == pytest.approx(expected, abs=5e-5)


def test_two_cases_are_misclassified_and_one_ties():
    found = classify(grow_tree(WEATHER, SPORTS), WEATHER)
    scores = np.array([found[sport] for sport in SPORTS])
    assert list(np.flatnonzero(scores.argmax(axis=0) != CLASSES.argmax(axis=0)) + 1) == [2, 8]
    assert found["Volleyball"][15] == found["Swimming"][15] > found["Lifting"][15]


def test_depth_is_limited_and_a_constant_attribute_is_never_split_on():
    assert {len(rule.conditions) for rule in grow_tree(WEATHER, SPORTS, depth=1)} == {1}
    (rule,) = grow_tree({"Site": {"Here": np.ones(16)}}, SPORTS)
    assert (rule.conditions, rule.conclusion, rule.support) == ({}, "Lifting", 1)
