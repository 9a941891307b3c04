import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import toeplitz

from softgauge.advice.history import History
from softgauge.advice.identify import Effect
from softgauge.advice.limits import Limits, to_shots
from softgauge.advice.outcome import OutcomeAdviser
from softgauge.advice.response import Response, Signals
from softgauge.advice.steering import steer

NO_HELP = {"indicators": np.empty((0, 4)), "loads": np.empty((0, 2))}
SLOW = {"gain": 0.01, "dead_time": 1.5, "lag": 2, "memory": 12, "drift": 0.2, "jolt": 0.05, "swing": 0.3}
SLOW |= {"swing_time": 3, "noise": 0.2}


def test_twenty_kilograms_are_thirteen_shots():
    assert list(to_shots([20, 19.9, -3], 1.6)) == [13, 12, 0]


@given(st.floats(-50, 200), st.floats(10, 70), st.sampled_from([None, 1.6, 0.1]))
def test_a_dose_never_breaks_a_limit(wanted, last, shot):
    (dose,), _ = Limits(10, 70, 5, shot).apply(np.array([wanted]), np.array([[last, np.nan]]))
    assert 10 <= dose <= 70
    assert abs(dose - last) <= 5 + 1e-8
    assert shot is None or dose / shot == pytest.approx(round(dose / shot))


def test_a_value_informs_no_dose_before_it_is_known():
    values = np.array([[1.0, 2, np.nan, np.nan, np.nan, np.nan, np.nan]])
    history = History({"x": values}, {"x": np.array([[3, 1, 1, 1, 1, 1, 1]])})  # the first result is overtaken
    assert history.latest("x", values, 3)[0] == pytest.approx([np.nan, np.nan, 2, 2, 2, np.nan, np.nan], nan_ok=True)
    assert history.on(2).columns["x"][0] == pytest.approx([np.nan, 2, np.nan], nan_ok=True)


def test_the_filter_equals_a_plain_kalman_filter():
    rng = np.random.default_rng(0)
    response = Response(**SLOW, indicators=np.array([[1.0, 0.1, -3, -5, 0.5]]), loads=np.array([[0.2, -0.4]]))
    doses, load = np.r_[np.full(7, 50), rng.normal(50, 5, 23)], np.r_[0, rng.normal(0, 0.3, 29)]
    readings = rng.normal(0, [0.2, 1], (30, 2))
    readings[::2, 0] = readings[11, 1] = np.nan
    track = response.follow(Signals(doses[None], readings[None], load[None, :, None]))

    kept, fade = np.exp(-1 / 12), np.exp(-1 / 3)
    forced = np.convolve(doses - 50, response.impulse)[:30]
    step = np.array([[kept, 0, 1, 0], [0, fade, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    sees, noise = np.array([[1, 1, 0, 0], [-3, -5, 0, 1]]), np.diag([0.04, 1])
    wander = np.diag([0.05**2, 0.09 * (1 - fade**2), (0.2 * (1 - kept)) ** 2, 0.01])
    state, cover = np.zeros(4), np.diag([25 * 0.13, 0.09, 9 * 0.13 * (1 - kept) ** 2, 1010])
    for day in range(30):
        state = step @ state + load[day] * np.array([0.2 * (1 - kept), -0.4 * (1 - fade), 0, 0])
        cover, seen = step @ cover @ step.T + wander, np.isfinite(readings[day])
        surprise = readings[day] - sees @ state - sees[:, 0] * forced[day] - [0, 0.5 * load[day]]
        gain = cover @ sees[seen].T @ np.linalg.inv((sees @ cover @ sees.T + noise)[seen][:, seen])
        state, cover = state + gain @ surprise[seen], cover - gain @ sees[seen] @ cover
        assert track.estimates[0, day] == pytest.approx(state[0] + state[1] + forced[day])


def test_doses_still_acting_are_not_given_again():
    effect = Effect(Response(**SLOW, **NO_HELP), "given", np.nan, "", 0.3, 50)
    doses = np.full((2, 60), 50.0)
    doses[1, -2:] = 90  # yesterday's, too recent to show in any result
    errors = np.where(np.arange(60) < 59, 0, np.nan) * np.ones((2, 1))
    course = steer(effect, Signals(doses, errors[:, :, None], np.empty((2, 60, 0))))
    assert course.holding == pytest.approx([50, 50])
    assert course.pending == pytest.approx([0, 40 * (1 - effect.response.impulse[1] / 0.01)])
    assert course.dose[0] == pytest.approx(50)
    assert course.dose[1] < 40


@pytest.mark.parametrize(("kept", "gain"), [(0.0, -0.1), (0.9, 0.01)], ids=["quick and strong", "slow and weak"])
def test_from_day_one_it_finds_the_target_of_an_unknown_process(kept, gain):
    rng = np.random.default_rng(1)
    adviser = OutcomeAdviser("dose", "result", 5.0, int(np.sign(gain)), cautious=True)
    doses, results, truth = np.full((3, 1, 121), np.nan)
    response, demand = toeplitz(gain * kept ** np.arange(121), np.zeros(121)), np.where(np.arange(121) < 60, 46, 55)
    for day in range(120):
        history = History({"dose": doses[:, : day + 1], "result": results[:, : day + 1]})
        if day in (1, 5, 10, 20, 40, 60, 90):  # the command learns afresh every day
            effect = adviser.learn(history)
        dose = adviser.advise(effect, history).doses[0] if day else 40
        doses[0, day] = doses[0, day - 1] if np.isnan(dose) else dose
        truth[0, day] = response[day, : day + 1] @ (doses[0] - demand)[: day + 1]
        results[0, day] = 5 + truth[0, day] + rng.normal(0, 0.1)
    assert np.abs(truth[0, :60]).max() < 1.2  # twice what the starting dose would have led to
    assert np.sqrt(np.mean(truth[0, 90:120] ** 2)) < 0.12
    assert doses[0, 90:120].mean() == pytest.approx(55, abs=1)
