"""Sensors 20(17):5000 (2020): an echo state network for alumina, whose four settings an improved GA chooses."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from softgauge.aluminium import simulate_fast
from softgauge.models import BackPropagation, EchoStateNetwork, ExtremeLearningMachine, KernelELM, LeastSquaresSVM
from softgauge.numerics.arrays import Floats
from softgauge.numerics.gaps import fill_gaps
from softgauge.numerics.metrics import rmse
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Account, Claim, Finding, Standing
from softgauge.papers.data.records import Files, Records, Spellings
from softgauge.papers.studies.contest import Contest
from softgauge.papers.studies.entrants import BASELINES, Entrant, Result, frozen, trained
from softgauge.papers.studies.functions import best_at
from softgauge.papers.studies.replay import Replay
from softgauge.papers.studies.splits import Split
from softgauge.report.figures import Figure, axes
from softgauge.report.page import Block, Bullets, Folded, Heading, Paragraph, SideBySide, Table, shown

TITLE = "IGA-ESN: alumina concentration from a genetically tuned echo state network"
CITATION = "Sensors 20(17):5000, 2020, doi 10.3390/s20175000"

_TARGET: Spellings = {"alumina": ("alumina concentration", "al2o3", "氧化铝浓度")}
_INPUTS: Spellings = {"voltage": ("cell voltage", "槽电压"), "anode_current_1": ("anode current", "阳极电流")}
_RESERVOIR: dict[str, Any] = {"feedback": 0.1, "ridge": 1e-4, "washout": 10}
_SETTINGS = {"spectral_radius": "Spectral radius", "units": "Units", "input_scale": "Input scale", "density": "Density"}
_TENTHS = np.linspace(0.05, 0.95, 10).round(2).tolist()
_SWEEPS: list[tuple[dict[str, list[float]], dict[str, float]]] = [
    ({"spectral_radius": _TENTHS, "units": [*range(50, 100, 5)]}, {"input_scale": 0.2, "density": 0.35}),
    ({"input_scale": [k / 10 for k in range(1, 11)], "density": _TENTHS}, {"spectral_radius": 0.6, "units": 80}),
]
_STATIC = ("lssvm", "elm", "bp")
_LAGS = 5

# The paper's Table 1, and the values with which its Table 2 fills the three gaps.
_SECONDS = (0, 16, 30, 43, 59, 75, 89, 104, 118, 133, 148, 172)
_VOLTS = (3.809, 3.794, 3.794, 3.799, 3.809, np.nan, 3.813, 3.809, np.nan, 3.804, 3.789, 3.794)
_ALUMINA = (2.23, 2.42, 3.12, 2.96, 2.77, 2.92, 2.68, 3.18, 3.22, 3.29, np.nan, 3.45)
_FILLED = (3.812, 3.809, 3.22)


def experiments(bench: Bench, files: Files | None) -> Account:
    campaign, routine = [Records.read(files, _TARGET, _INPUTS)] * 2 if files else _simulated(bench)
    target = campaign.targets[0]
    splits = campaign.sheet(fewest=60, spline=True).windows(150, 1 / 3, bench.choose(2, 10), bench.seed)
    generations = bench.count("Generations of the GAs", 300, quick=3)
    searched = partial(EchoStateNetwork, population=50, iterations=generations, search_options={"goal": 0.06})
    paper: dict[str, Entrant] = {
        "iga-esn": partial(_echo, searched(search="iga", **_RESERVOIR)),
        "tga-esn": partial(_echo, searched(search="tga", **_RESERVOIR)),
        "kelm": frozen(KernelELM()),
        "lssvm": frozen(LeastSquaresSVM()),
        "elm": frozen(ExtremeLearningMachine(hidden=150, search=None)),
        "bp": frozen(BackPropagation(hidden=150, epochs=bench.choose(30, 1000))),
    }
    added: dict[str, Entrant] = {
        "iga-esn, tuned ridge": frozen(searched(search="iga", **_RESERVOIR).set_params(ridge=None)),
        "kelm with lags": partial(_lagged, paper["kelm"]),
        **BASELINES,
    }
    contest = Contest.run(bench, splits, paper, added, "Fitting the six models")
    peeking = {run: (searched(search="iga", **_RESERVOIR), split) for run, split in enumerate(splits)}
    peeked = np.mean(list(bench.run(_best_on_test_rows, peeking, "Tuning on the test rows").values()))
    sweeps = [_sweep(bench, splits, *sweep) for sweep in _SWEEPS]
    quick = {"iga-esn.evaluations": 20, "tga-esn.evaluations": 20, "bp.epochs": 30}
    replay = Replay.run(bench, routine, list(paper), quick)

    on_paper, causal = contest.standing(), replay.standing(target)
    claims = [
        _spline_claim(),
        Claim("The reservoir's four settings greatly affect the error.", _sensitivity([grid for grid, _ in sweeps])),
        Claim("The improved GA converges faster than the traditional one.", _speed(contest)),
        Claim("IGA-ESN has a lower RMSE than TGA-ESN.", on_paper.beats(["tga-esn"]), causal.beats(["tga-esn"])),
        Claim("It has the lowest RMSE of the six.", on_paper.beats(contest.rivals), causal.beats(contest.rivals)),
        Claim("Its relative error is 26 to 36% below those of LSSVM, ELM and BP.", _margin(contest.means("mre"))),
        Claim(
            "Its RMSE is 0.0765 and its relative error 4.53%.",
            Finding.untestable("The records are not public, and the two figures cannot be in the same units."),
        ),
    ]
    text = (
        f"Of {len(splits[0].y)} rows, with gaps filled by splines, the first {len(splits[0].train)} train and the rest "
        f"test. The paper does this once; here it is done on {len(splits)} stretches. In our reading the GA scores a "
        "reservoir on the last quarter of the training rows, and the network feeds back its own output. The readout "
        "has a fixed ridge of 1e-4, close to the paper's pseudo-inverse. The static models tune theirs and see no "
        f"history, so a reservoir with a tuned ridge and a KELM with {_LAGS} lags are added."
    )
    blocks: list[Block] = [
        replay.beside(target, {"Paper's protocol": contest.means()}),
        Heading("The data"),
        Bullets(campaign.description),
        Heading("The paper's protocol"),
        Paragraph(text),
        *contest.blocks("Test errors", campaign.label(target), contest.convergence("Scaled validation RMSE")),
        _chosen_settings(contest),
        _advantages(contest, float(peeked)),
        Heading("Reservoir sweeps", 3),
        SideBySide([_heat_map(grid, *sweep) for (grid, _), sweep in zip(sweeps, _SWEEPS, strict=True)]),
        Folded("The sweeps as tables", [table for _, table in sweeps]),
        *replay.blocks("" if files else routine.notes[0]),
    ]
    return Account(claims, replay.practical, blocks)


def _simulated(bench: Bench) -> list[Records]:
    """A campaign with an assay on every row, as in the paper, and the same cell's routine of hourly assays."""
    days = bench.choose(3, 14)
    campaign = (
        "A simulated 400 kA cell under demand feeding, with an assay (error 0.2 wt%) on every row. Rows are two "
        "minutes apart: at the paper's 15 seconds, 150 rows would hold a third of one feeding cycle."
    )
    routine = f"The simulated cell runs for {days} days, with an assay each hour that takes one to three hours."
    found = []
    for seconds, note in ((120, campaign), (3600, routine)):
        run = simulate_fast(cells=1, days=days, seed=bench.seed, interval=120, lab_interval=seconds)
        found.append(Records(run.signals.select("time", *_INPUTS), run.lab.drop("cell"), [note], {"alumina": "wt%"}))
    return found


def _echo(model: EchoStateNetwork, split: Split) -> Result:
    network, x = trained(model, split), split.x[split.test]
    free, taught = network.predict(x), network.set_params(feedback_mode="teacher").predict(x, split.y[split.test])
    return Result(free, network.history_, {"teacher": taught}, network.settings_)


def _best_on_test_rows(model: EchoStateNetwork, split: Split) -> float:
    """The search's best fitness, in the target's units, when the test rows are what it validates on."""
    everything = replace(split, train=np.arange(len(split.y)))
    network = trained(model.set_params(validation=len(split.test) / (len(split.y) - model.washout)), everything)
    return float(network.history_[-1, 1] * network.target_scaler_.half_range)


def _lagged(entrant: Entrant, split: Split) -> Result:
    rows = np.maximum(np.arange(len(split.x))[:, None] - np.arange(_LAGS + 1), 0)
    return entrant(replace(split, x=split.x[rows].reshape(len(rows), -1)))


def _sweep(
    bench: Bench, splits: list[Split], varied: dict[str, list[float]], fixed: dict[str, float]
) -> tuple[Floats, Table]:
    """The mean test RMSE at each pair of settings."""
    (down, rows), (across, columns) = varied.items()
    used = splits[: bench.choose(1, len(splits))]
    jobs = {(a, b): (fixed | {down: a, across: b}, used) for a, b in product(rows, columns)}
    grid = np.reshape(list(bench.run(_mean_rmse, jobs, "Sweeping the reservoir").values()), (len(rows), -1))
    title = f"RMSE by {_SETTINGS[down].lower()} and {_SETTINGS[across].lower()}"
    return grid, Table((_SETTINGS[down], *map(str, columns)), [*zip(rows, *grid.T.tolist(), strict=True)], title)


def _mean_rmse(settings: dict[str, Any], splits: list[Split]) -> float:
    entrant = frozen(EchoStateNetwork(**settings, **_RESERVOIR))
    return float(np.mean([rmse(split.y[split.test], entrant(split).predictions) for split in splits]))


def _heat_map(grid: Floats, varied: dict[str, list[float]], fixed: dict[str, float]) -> Figure:
    (down, rows), (across, columns) = varied.items()
    trace = {
        "type": "heatmap",
        "x": columns,
        "y": rows,
        "z": grid,
        "colorscale": "Viridis",
        "colorbar": {"thickness": 12},
    }
    held = " and ".join(f"{_SETTINGS[name].lower()} {value}" for name, value in fixed.items())
    return Figure([trace], axes(_SETTINGS[across], _SETTINGS[down]), f"Test RMSE with {held}")


def _chosen_settings(contest: Contest) -> Table:
    rows: list[tuple[object, ...]] = [
        ("iga-esn, published", 0.56, 180, 0.36, 0.43),
        ("tga-esn, published", 0.56, 180, 0.43, 0.39),
    ]
    for name in ("iga-esn", "tga-esn"):
        chosen = pl.DataFrame([result.facts for result in contest.results[name]]).select(*_SETTINGS)
        rows += [
            (f"{name}, {statistic}", *getattr(chosen, statistic)().row(0)) for statistic in ("min", "median", "max")
        ]
    return Table(("Model", *_SETTINGS.values()), rows, "Settings that the searches chose", "Over the runs.")


def _advantages(contest: Contest, peeked: float) -> Table:
    rows = [
        ("Tuned on training rows, fed its own output", contest.means()["iga-esn"]),
        ("Fed each test row's assay on the next row", contest.variant("teacher").means()["iga-esn"]),
        ("Tuned on the test rows", peeked),
    ]
    caption = (
        "The paper names no validation rows, and the RMSE in its comparison is its GA's best fitness, which suggests "
        "the last line. A plant could have neither of the last two."
    )
    return Table(("iga-esn", "RMSE"), rows, "What a look at the test rows would buy", caption)


def _spline_claim() -> Claim:
    values, gaps = fill_gaps(np.column_stack([_VOLTS, _ALUMINA]), _SECONDS)
    found = values[gaps]
    evidence = f"It gives {found[0]:.3f} V, {found[1]:.3f} V and {found[2]:.2f} wt% on the printed rows."
    text = "A cubic spline fills the gaps of Table 1 with {} V, {} V and {} wt%.".format(*_FILLED)
    return Claim(text, Finding.of(np.allclose(found, _FILLED, rtol=0, atol=0.005), evidence))


def _sensitivity(grids: list[Floats]) -> Finding:
    """We take "greatly" as a tenth or more."""
    low, high = np.min(grids), np.max(grids)
    return Finding.of(high >= 1.1 * low, f"Over the sweeps the RMSE runs from {shown(low)} to {shown(high)}.")


def _speed(contest: Contest) -> Finding:
    """By the area under the curve of best fitness, over the evaluations that both searches made."""
    histories = {name: contest.histories[name] for name in ("iga-esn", "tga-esn")}
    spent = np.linspace(0, min(history[-1, 0] for runs in histories.values() for history in runs), 100)
    areas = {name: np.array([best_at(history, spent).mean() for history in runs]) for name, runs in histories.items()}
    found = Standing.of(areas).beats(["tga-esn"])
    return replace(found, evidence=f"Best fitness, averaged over the search: {found.evidence}")


def _margin(errors: dict[str, float]) -> Finding:
    ratios = {name: errors["iga-esn"] / errors[name] for name in _STATIC}
    told = ", ".join(f"{ratio:.0%} of {name}'s" for name, ratio in ratios.items())
    return Finding.of(max(ratios.values()) <= 0.745, f"It was {told}.")
