"""A method against the best of nine peers on public plant records: accuracy.py FOLDER [CASE...] [--method NAME]

Each is fitted on what was known before a cut and lives through the rest, learning from results as they are reported.
Errors are against the true value at every later row. The peers take about five minutes.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import peer_python, print_table, run_peer
from plant_records import FURTHER, HELD_OUT, MAIN, Records

import softgauge


def ours(case, method):
    """The RMSE, the share of true values within the 90% intervals, and the seconds taken."""
    fleet = case.rows["unit"].n_unique() > 1
    rows, labs = (frame if fleet else frame.drop("unit") for frame in (case.rows.drop("y"), case.labs.drop("row")))
    early, known = pl.col("time") < case.cut, pl.col("reported") < case.cut
    options = {"target": "y", "reported": "reported", "method": method} | ({"unit": "unit"} if fleet else {})
    start = time.perf_counter()
    sensor = softgauge.fit(rows.filter(early), labs.filter(known), **options)
    later = labs.filter(~known)
    estimates = sensor.observe(rows.filter(~early), later if later.height else None)
    seconds = time.perf_counter() - start
    scored = estimates.join(case.rows.drop_nulls("y"), on=["time", "unit"] if fleet else "time")
    errors = (scored["estimate"] - scored["y"]).to_numpy()
    return np.sqrt(np.mean(errors**2)), scored["y"].is_between(scored["low"], scored["high"]).mean(), seconds


def theirs(case):
    python = peer_python("accuracy", "scikit-learn lightgbm reservoirpy")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            path := Path(folder, "case.npz"),
            x=case.rows.select(pl.exclude("time", "unit", "y").forward_fill().over("unit")).to_numpy(),
            y=case.rows["y"].to_numpy(),
            time=case.rows["time"].to_physical().to_numpy(),
            unit=case.rows["unit"].rank("dense").to_numpy(),
            row=case.labs["row"].to_numpy(),
            reported=case.labs["reported"].to_physical().to_numpy(),
            cut=pl.Series([case.cut]).to_physical()[0],
        )
        return run_peer(python, "accuracy_peers.py", path)


def main():
    cases = MAIN | FURTHER
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the records; docs/methods/default.md lists them")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")

    table, measured = [], {}
    for name in arguments.cases or cases:
        case = cases[name](Records(arguments.folder))
        (rmse, covered, seconds), peers = ours(case, arguments.method), theirs(case)
        best = min(peers["errors"], key=peers["errors"].get)
        ratio, fitted = rmse / peers["errors"][best], (case.labs["reported"] < case.cut).sum()
        measured[name] = ratio, covered, seconds, peers["seconds"]
        table.append([name + " *" * (name in HELD_OUT), fitted, rmse, best, f"{ratio:.2f}", f"{covered:.0%}"])
    print_table(["Case (* held out)", "Results fitted", "RMSE", "Best peer", "Ratio to it", "Covered"], table)

    table = []
    for title, names in {"Main": MAIN, "Further": FURTHER, "Held out": HELD_OUT}.items():
        if figures := [measured[name] for name in names if name in measured]:
            ratios, covered, seconds, sweep = np.array(figures).T
            spread, share = f"{covered.min():.0%}-{covered.max():.0%}", seconds.sum() / sweep.sum()
            table.append([title, np.exp(np.log(ratios).mean()), ratios.max(), spread, share])
    header = "Geometric mean (target 0.87)", "Worst (1.05)", "Covered (84-96%)", "Time over the peers' (0.5)"
    print_table(["Cases", *header], table)


if __name__ == "__main__":
    main()
