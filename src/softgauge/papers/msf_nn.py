"""Yao et al. (2022): a network for energy and current efficiency whose weights a multi-source filter follows."""

import copy
from functools import partial
from itertools import product

import numpy as np

from softgauge.models import FilterNetwork
from softgauge.numerics.disturbance import LEVELS, jitter, recovery_steps, shift
from softgauge.papers.bench import Bench
from softgauge.papers.claims import Account, Claim, Finding, Standing, everywhere, listed
from softgauge.papers.data import pot_report
from softgauge.papers.data.records import Files, Records, recognise
from softgauge.papers.studies.contest import INDICES, Contest
from softgauge.papers.studies.entrants import BASELINES, Entrant, Result, recursive_linear, trained
from softgauge.papers.studies.replay import Replay
from softgauge.papers.studies.splits import Sheet, Split
from softgauge.report.figures import Figure, axes
from softgauge.report.page import Block, Bullets, Folded, Heading, Paragraph, SideBySide, Table

TITLE = "MSF-NN: energy and current efficiency from a multi-source filter network"
CITATION = "Yao, Ding, He, Liu and Nie, Applied Intelligence, 2022, doi 10.1007/s10489-022-03314-9"

_MODELS = ["msf-nn", "upf-nn", "epf-nn", "pf-nn"]
_BOUNDS = {"energy": 0.51, "current_efficiency": 0.38}  # published relative errors, in %
_DISTURBANCES = {
    "inputs": "Noise on the inputs",
    "results": "Heavy-tailed noise on the results",
    "shift": "A lasting shift in the targets",
    "weights": "One jolt to the weights",
}
_ROWS = 780


def experiments(bench: Bench, files: Files | None) -> Account:
    targets = {**pot_report.ENERGY, **pot_report.EFFICIENCY}
    records = (
        Records.read(files, targets, pot_report.NINE)
        if files
        else pot_report.simulated(bench.choose(200, _ROWS), bench.seed)
    )
    rows = records.sheet(fewest=100).latest(bench.count("Rows", _ROWS, quick=120))
    sheet, folds = Sheet(rows.x, rows.y.reshape(len(rows), -1)), bench.count("Folds", 10, quick=3)
    particles = bench.choose(4, 20)
    networks = {
        name: FilterNetwork(filter=name[:-3], particles=particles * (10 if name == "pf-nn" else 1)) for name in _MODELS
    }
    others = {
        "upf-nn, classic": FilterNetwork(filter="upf", particles=particles, classic=True),
        "ukf-nn": FilterNetwork(filter="ukf"),
        "ekf-nn": FilterNetwork(filter="ekf"),
        "no filter": FilterNetwork(filter=None),
    }
    simple = pot_report.formula(records) | {"recursive linear": recursive_linear} | BASELINES

    def contest(splits: list[Split], name: str, disturb: bool = False) -> dict[str, Contest]:
        paper: dict[str, Entrant] = {n: partial(_filtered, model, disturb) for n, model in networks.items()}
        added: dict[str, Entrant] = {n: partial(_filtered, model, False) for n, model in others.items()}
        both = Contest.run(bench, splits, paper, added | simple, f"Filtering the {name} folds")
        return {target: both.target(k) for k, target in enumerate(records.targets)}

    contiguous = contest(sheet.folds(folds, bench.seed), "contiguous", disturb=True)
    shuffled = contest(sheet.folds(folds, bench.seed, shuffled=True), "shuffled")
    chained = contest(sheet.chained(folds, bench.seed), "forward-chained")
    quick = {f"{name}.particles": model.particles for name, model in networks.items()}
    replay = Replay.run(bench, pot_report.forecasting(records), [*_MODELS, "ukf-nn", "ekf-nn"], quick, task="forecast")

    text = (
        f"{len(sheet)} rows are cut into {folds} contiguous folds, so all but the last are tested after training on "
        "later rows. A network of 9 sigmoids is trained for 100 epochs and filtered through the training rows. It "
        "predicts each test row and then learns from it; the paper does not say whether it did. The particle counts "
        f"({particles}, and {10 * particles} for pf-nn) and the kernel are our reading. So is the way in which "
        "epf-nn and upf-nn weigh their particles; the authors may have compared with the textbook's, called classic. "
        f"{pot_report.FORMULA if 'formula' in simple else ''}"
    )
    blocks: list[Block] = []
    for target, found in contiguous.items():
        protocols = {
            "Paper's folds": found.means(),
            "Frozen in the test": found.variant("frozen").means(),
            "Shuffled folds": shuffled[target].means(),
            "Forward-chained": chained[target].means(),
        }
        blocks.append(replay.beside(target, protocols))
    blocks += [Heading("The data"), Bullets(records.description), Heading("The paper's protocol"), Paragraph(text)]
    for target, found in contiguous.items():
        blocks += [
            Heading(target, 3),
            Paragraph(f"Its standard deviation over the rows is {np.concatenate(found.actual).std():.4g}."),
            *found.blocks(f"Test errors of {target}", records.label(target), boxes=("rmse", "r")),
            Folded(
                "The other folds",
                [
                    shuffled[target].table(f"Shuffled folds, {target}"),
                    chained[target].table(f"Forward-chained folds, {target}"),
                    chained[target].tests(f"Forward-chained folds, {target}"),
                ],
            ),
        ]
    blocks += [*_disturbances(contiguous), *replay.blocks(pot_report.FORECAST)]
    return Account(_claims(records, contiguous, replay), replay.practical, blocks)


def _filtered(model: FilterNetwork, disturb: bool, split: Split) -> Result:
    network, x, y = trained(model, split), split.x[split.test], split.y[split.test]
    variants: dict[object, np.ndarray] = {"frozen": network.predict(x)}
    for kind, level in product(_DISTURBANCES, LEVELS if disturb else ()):
        variants[kind, level] = _disturbed(copy.deepcopy(network), kind, level, split)
    return Result(network.predict_then_learn(x, y), variants=variants)


def _disturbed(network: FilterNetwork, kind: str, level: float, split: Split) -> np.ndarray:
    """Predictions to be scored against the undisturbed results. Every model meets the same draws."""
    x, y, reach = split.x[split.test], split.y[split.test], np.ptp(split.y[split.train], axis=0)
    if kind == "inputs":
        return network.predict_then_learn(jitter(x, level, split.seed, np.ptp(split.x[split.train], axis=0)), y)
    if kind == "results":
        return network.predict_then_learn(
            x, y + level * reach * np.random.default_rng(split.seed).standard_t(3, y.shape)
        )
    if kind == "shift":
        shifted = shift(y, level, ranges=reach)
        return network.predict_then_learn(x, shifted) - (shifted - y)
    network.filter_.disturb(level, split.seed)
    return network.predict_then_learn(x, y)


def _disturbances(contests: dict[str, Contest]) -> list[Block]:
    text = (
        "The paper disturbs its models by 5, 10 and 15% without saying how, so four ways are tried on the test rows of "
        "each fold. A level is a share of a variable's range, or of each weight. Noise on the inputs is uniform, and "
        "on the results Student's t with 3 degrees of freedom. The shift comes halfway through the fold."
    )
    blocks: list[Block] = [Heading("Disturbances"), Paragraph(text)]
    for target, contest in contests.items():
        rows: list[tuple[object, ...]] = []
        figures = []
        for kind, words in _DISTURBANCES.items():
            errors = [contest.means(), *(contest.variant((kind, level)).means() for level in LEVELS)]
            curves = {name: [found[name] for found in errors] for name in _MODELS}
            rows += [(words, name, *curve) for name, curve in curves.items()]
            traces = [
                contest.line([0, *LEVELS], curve, name) | {"mode": "lines+markers"} for name, curve in curves.items()
            ]
            layout = axes("Level", "RMSE", xaxis={"tickformat": ".0%", "dtick": 0.05, "zeroline": False})
            figures.append(Figure(traces, layout, words, height=240))
        levels = [f"{level:.0%}" for level in LEVELS]
        table = Table(("Disturbance", "Model", "None", *levels), rows, f"RMSE of {target} under disturbance")
        recovery = Table(
            ("Model", *levels),
            [(name, *(_recovery(contest.variant(("shift", level)), name) for level in LEVELS)) for name in _MODELS],
            f"Rows to recover from a shift in {target}",
            "The median over the folds, until the mean error of five rows is within 1.5 times its earlier level. "
            "A dash means that most folds ended first.",
        )
        blocks += [Heading(target, 3), SideBySide(figures), Folded("As a table", [table]), recovery]
    return blocks


def _recovery(contest: Contest, name: str) -> float | None:
    steps = [recovery_steps(errors, len(errors) // 2) for errors in contest.errors(name)]
    median = float(np.median([np.inf if count is None else count for count in steps]))
    return median if median < np.inf else None


def _claims(records: Records, contests: dict[str, Contest], replay: Replay) -> list[Claim]:
    def against(text: str, rivals: list[str], clearly: bool = False) -> Claim:
        return Claim(
            text,
            everywhere({target: found.standing().beats(rivals, clearly) for target, found in contests.items()}),
            everywhere({target: replay.standing(target).beats(rivals, clearly) for target in contests}),
        )

    def disturbed(kinds: list[str]) -> Finding:
        """On the RMSE of each fold, averaged over the kinds and levels."""
        findings = {}
        for target, contest in contests.items():
            scores = [contest.variant(key).scores() for key in product(kinds, LEVELS)]
            means = {name: np.mean([found[name] for found in scores], axis=0) for name in _MODELS}
            findings[target] = Standing.of(means).beats(_MODELS[1:])
        return everywhere(findings)

    worst = [_MODELS[:-1], _MODELS[-1:]]
    return [
        Claim(
            "Relative errors stay within 0.51% for energy and 0.38% for current efficiency.",
            _bounded(records, contests),
        ),
        against("MSF-NN has the lowest RMSE of the four.", _MODELS[1:]),
        Claim("It is the best on every index.", everywhere({t: _every_index(found) for t, found in contests.items()})),
        against("It differs significantly from each of the other three.", _MODELS[1:], clearly=True),
        against("The kernel's importance function improves on the Gaussian one of UPF-NN.", ["upf-nn"]),
        Claim(
            "PF-NN is the worst.",
            everywhere({target: found.standing().follows(worst) for target, found in contests.items()}),
            everywhere({target: replay.standing(target).follows(worst) for target in contests}),
        ),
        Claim("MSF-NN copes best with disturbances of 5 to 15%.", disturbed(["inputs", "shift", "weights"])),
        Claim("It is the least sensitive to noise that is not Gaussian.", disturbed(["results"])),
    ]


def _bounded(records: Records, contests: dict[str, Contest]) -> Finding:
    findings = {}
    for name, target in recognise({**pot_report.ENERGY, **pot_report.EFFICIENCY}, records.targets).items():
        errors, actual = np.concatenate(contests[target].errors("msf-nn")), np.concatenate(contests[target].actual)
        within = np.abs(errors) <= _BOUNDS[name] / 100 * np.abs(actual)
        findings[target] = Finding.of(within.all(), f"{within.sum()} of {len(within)} rows were within.")
    return everywhere(findings) if findings else Finding.untestable("The targets are not the paper's.")


def _every_index(contest: Contest) -> Finding:
    lost = []
    for index in ("rmse", "mae", "mre", "max_error", "sse", "r"):
        means, best = contest.means(index), max if index == "r" else min
        if best(_MODELS[::-1], key=means.__getitem__) != "msf-nn":
            lost.append(INDICES[index])
    return Finding.of(not lost, f"not on {listed(lost)}." if lost else "on all six.")
