import numpy as np
import pytest

from softgauge.errors import InputError
from softgauge.fuzzy import (
    Concept,
    Dynamics,
    Edge,
    ExpertMap,
    FuzzyController,
    LinearProgram,
    MapSettings,
    efkm,
    fit_map,
    learn_weights,
    read_map,
    settle,
)
from softgauge.fuzzy.learning import hebbian

NONE = np.nan


def plain_settle(weights, state, moving, bias, dynamics):
    squash = np.tanh if dynamics.squash == "tanh" else lambda s: 1 / (1 + np.exp(-s))
    state = state.copy()
    for step in range(1, dynamics.steps + 1):
        new = squash(dynamics.steepness * (dynamics.memory * state + state @ weights + bias))[moving]
        change, state[moving] = np.abs(new - state[moving]).max(), new
        if change < 1e-5:
            return state, step
    return state, dynamics.steps


@pytest.mark.parametrize(("memory", "expected"), [(0, 0.197375), (1, 0.731112)])
def test_clamped_inputs_settle_the_output(memory, expected):
    weights = [[0, 0, 0.5], [0, 0, -0.4], [0, 0, 0]]
    settled = settle(weights, [0.8, 0.5, 0], [2], dynamics=Dynamics(memory))
    assert settled.states[0] == pytest.approx([0.8, 0.5, expected], abs=1e-5)
    assert settled.converged.all()


@pytest.mark.parametrize("dynamics", [Dynamics(), Dynamics(1, "logistic", 2.0), Dynamics(1, steps=1)])
@pytest.mark.parametrize("moving", [[4, 1], list(range(6))])
def test_inference_equals_the_plain_version_whatever_shares_the_batch(dynamics, moving):
    rng = np.random.default_rng(1)
    weights, bias, states = rng.uniform(-0.4, 0.4, (6, 6)), rng.uniform(-1, 1, 6), rng.random((37, 6))
    settled = settle(weights, states, moving, bias, dynamics)
    ends, steps = zip(*(plain_settle(weights, state, moving, bias, dynamics) for state in states), strict=True)
    assert settled.states == pytest.approx(np.array(ends), abs=2e-5)
    assert np.abs(settled.steps - steps).max() <= 1
    assert (settle(weights, states[20], moving, bias, dynamics).states == settled.states[20]).all()


def test_a_map_that_circles_is_reported_and_a_gap_stays_in_its_record():
    settled = settle([[0, 3], [-3, 0]], [[0.5, 0.5], [np.nan, 0], [0, 0]])
    assert list(settled.converged) == [False, False, True]
    assert settled.steps[0] == 100
    assert list(np.isnan(settled.states).all(axis=1)) == [False, True, False]


def test_wrong_shapes_are_refused():
    with pytest.raises(InputError, match="2 by 2"):
        settle(np.eye(3), [0, 0])
    with pytest.raises(InputError, match="from 0 to 1"):
        settle(np.eye(2), [0, 0], [2])


@pytest.fixture(scope="module")
def known():
    """Records of a map with three inputs and two decisions, with noise of 0.02."""
    rng = np.random.default_rng(2)
    weights = np.zeros((5, 5))
    weights[:, 3], weights[:, 4] = [0.7, -0.4, 0, 0, 0.2], [0, 0.3, 0.5, -0.3, 0]
    starts = rng.random((200, 5))
    recorded = settle(weights, starts, [3, 4], [0, 0, 0, 0.2, 0.1]).states
    recorded[:, 3:] += rng.normal(0, 0.02, (200, 2))
    return np.where(weights == 0, NONE, np.sign(weights)), starts, recorded


def test_on_a_known_map_the_held_out_error_approaches_the_noise(known):
    signs, starts, recorded = known
    learnt = learn_weights(signs, starts[:100], recorded[:100], [3, 4])
    miss = settle(learnt.weights, starts[100:], [3, 4], learnt.bias).states - recorded[100:]
    assert np.sqrt(np.mean(miss[:, 3:] ** 2)) < 0.023
    assert (np.diff(learnt.history) <= 0).all()


@pytest.mark.parametrize("method", ["sta", "pso", "rg", "dhl"])
def test_weights_obey_edges_and_signs_even_against_the_data(known, method):
    signs, starts, recorded = known
    learnt = learn_weights(-signs, starts, recorded, [3, 4], method=method, iterations=10)
    edges = np.isfinite(signs)
    assert not learnt.weights[~edges].any()
    assert (learnt.weights[edges] * -signs[edges] >= 0).all()
    assert np.abs(learnt.weights).max() <= 1
    assert learnt.evaluations == (0 if method == "dhl" else 1200)


def test_hebbian_learning_by_hand():
    signs = np.array([[NONE, 1], [0, NONE]])
    weights = hebbian(signs, np.array([[0, 0], [0.5, 0.4], [0.5, 0.9]]))  # the first concept then stands still
    assert weights == pytest.approx(np.array([[0, 0.02], [0.02 * (1 - 0.1 * (1 - 1 / 2.2)), 0]]))


@pytest.fixture(scope="module")
def works():
    """Operators who dose for turbidity, as the expert knows, and against warmth, as the expert does not."""
    rng = np.random.default_rng(3)
    turbidity, warmth = rng.uniform(2, 20, (2, 2, 150))
    series = {"T": turbidity, "W": warmth, "D": 60 + 0.6 * turbidity - 2 * warmth + rng.normal(0, 0.3, (2, 150))}
    concepts = {"T": Concept(), "W": Concept(), "dT": Concept(change_of="T"), "D": Concept(decision=True)}
    return ExpertMap(concepts, (Edge("T", "D", 1),)), series


def test_the_rules_reveal_what_the_expert_lacked(works):
    expert, series = works
    earlier = {key: values[:, :100] for key, values in series.items()}
    errors = {}
    for amend in (False, True):
        fitted = fit_map(expert, earlier, settings=MapSettings(amend=amend, iterations=30))
        errors[amend] = np.abs(fitted.predict(series)["D"] - series["D"])[:, 100:].mean()
    assert Edge("W", "D", -1, discovered=True) in fitted.structure.edges
    assert fitted.weight("W", "D") < 0 < fitted.weight("T", "D")
    assert fitted.weight("T", "dT") is None
    assert errors[True] < errors[False] / 4


@pytest.mark.parametrize("mode", ["advice", "paper"])
def test_neither_todays_dose_nor_the_future_changes_a_prediction(works, mode):
    expert, series = works
    fitted = fit_map(expert, series, settings=MapSettings(mode, iterations=3))
    altered = {key: np.where(np.arange(150) >= (60 if key == "D" else 61), 0, v) for key, v in series.items()}
    assert (fitted.starts(altered)[:, 4:61] == fitted.starts(series)[:, 4:61]).all()
    assert (fitted.predict(altered)["D"][:, 4:61] == fitted.predict(series)["D"][:, 4:61]).all()


def test_clustering_cannot_change_the_initial_map(works):
    first, second = (fit_map(*works, settings=MapSettings("advice", c, False, iterations=3)) for c in ("fkm", "efkm"))
    assert (first.learnt.weights == second.learnt.weights).all()


def test_a_noisy_concept_keeps_its_terms(works):
    assert np.ptp(efkm(works[1]["T"], 3)) < 3
    assert fit_map(*works, settings=MapSettings(iterations=1)).terms["T"].centres == pytest.approx([5, 11, 17], abs=1)


def test_too_few_examples_are_refused(works):
    with pytest.raises(InputError, match="there are 8"):
        fit_map(*works, examples=np.tile(np.arange(150) < 8, (2, 1)))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[concepts", "TOML"),
        ("[concepts]\nA = {}\n[edges]", "no decision"),
        ('[concepts]\nDose = {decision = true}\n[edges]\nDos = {Dose = "+"}', "Did you mean 'Dose'"),
        ('[concepts]\nD = {decision = true}\n[edges]\nD = {D = "+"}', "edge to itself"),
        ('[concepts]\nD = {decision = true}\nA = {}\n[edges]\nA = {D = "up"}', "edges.A.D"),
        ("[concepts]\nD = {decision = true, term = 3}\n[edges]", "concepts.D.term"),
        ('[concepts]\nD = {decision = true}\ndD = {change_of = "D"}\n[edges]', "no measured concept 'D'"),
        ("a = " + "[" * 5000, "TOML"),
        ("#" * 200_000, "at most"),
    ],
    ids=range(9),
)
def test_a_faulty_map_file_is_explained(tmp_path, text, complaint):
    (tmp_path / "map.toml").write_text(text)
    with pytest.raises(InputError, match=complaint) as error:
        read_map(tmp_path / "map.toml")
    assert "map.toml" in str(error.value)


def test_the_linear_program_ignores_outliers_and_keeps_signs():
    inputs = np.random.default_rng(4).normal(size=(80, 2)) * [1, 100]
    doses = 30 + inputs @ [2, -0.03]
    exact = doses.copy()
    doses[:4] += 50
    fitted = LinearProgram.fit(inputs, doses, [1, -1])
    assert fitted.predict(inputs) == pytest.approx(exact)
    assert fitted.predict(np.array([[-99.0, 0]])) == 0
    assert LinearProgram.fit(inputs, doses, [1, 1]).slopes[1] == 0


def test_the_fuzzy_controller_follows_its_rule_table():
    levels = np.repeat(np.arange(5.0), 10)
    controller = FuzzyController.fit(np.c_[levels, levels], 10 * levels, [1, -1])
    found = controller.predict(np.array([[2, 2], [3, 2], [4, 4], [2, 3], [4, 0]], float))
    assert found == pytest.approx([20, 30, 20, 10, 40 - 10 / 3], abs=0.2)
