"""The models against mealpy, IntelELM and ReservoirPy, on simulated records: python benchmarks/models.py [WORK]"""

import os
import sys
import tracemalloc
from functools import cache
from unittest import mock

from harness import peer_python, print_table, run_peer
from peers.models_common import dynamic_record

from softgauge.models import EchoStateNetwork

PEERS = {"mealpy": "mealpy==3.0.3", "intelelm": "intelelm==1.3.0 mealpy==3.0.3", "reservoirpy": "reservoirpy==0.4.3"}
# Work, target ratio, our model and seeds, the peer and its seeds, then rows, inputs, evaluations and any hidden units.
CASES = [
    ("Wavelet network search, 700 x 9, EGA, untrained", 40, "ega-wavelet", 15, "mealpy", 5, 700, 9, 4040),
    ("Wavelet network search, 700 x 9, PSO, untrained", 40, "pso-wavelet", 15, "mealpy", 5, 700, 9, 4040),
    (
        "Wavelet network, 700 x 9, EGA with 1% of the budget on training",
        40,
        "trained-wavelet",
        15,
        "mealpy",
        5,
        700,
        9,
        4040,
    ),
    ("WOA-ELM, 700 x 9, 20 hidden", 40, "elm", 21, "intelelm", 7, 700, 9, 3030, 20),
    ("WOA-ELM, 10,000 x 20, 50 hidden", 40, "elm", 5, "intelelm", 3, 10_000, 20, 240, 50),
    ("Reservoir search, 150 x 2", 40, "reservoir", 9, "reservoirpy", 5, 150, 2, 300),
    ("Reservoir search, 2400 x 7", 20, "reservoir", 5, "reservoirpy", 5, 2400, 7, 100),
    ("Reservoir fit, 100,000 x 10, 300 units", 8, "reservoir", 5, "reservoirpy", 2, 100_000, 10, 1),
]


@cache
def peer_figures(peer, rows, width, budget, *rest):
    """A peer searches faster on one BLAS thread, so it gets one. For a single large fit it gets them all."""
    threads = {"OPENBLAS_NUM_THREADS": "1"} if budget > 1 else {}
    with mock.patch.dict(os.environ, threads):
        return run_peer(peer_python(peer, PEERS[peer]), f"models_{peer}.py", rows, width, budget, *rest)


def search_peak(evaluations):
    """The most memory, in MB, that a reservoir search holds at once."""
    X, y, *_ = dynamic_record(2400, 7)
    tracemalloc.start()
    EchoStateNetwork(search="iga", evaluations=evaluations).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def main(only=""):
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they hold NumPy back, on either side
        os.environ.pop(name, None)
    speed, memory = [], []
    for work, target, model, our_seeds, peer, seeds, rows, width, budget, *hidden in CASES:
        if only not in work:
            continue
        theirs = peer_figures(peer, rows, width, budget, seeds, *hidden)
        ours = run_peer(sys.executable, "models_softgauge.py", model, rows, width, budget, our_seeds, *hidden)
        times = 1e3 * theirs["seconds"], 1e3 * ours["seconds"]
        speed.append([work, peer, budget, *times, times[0] / times[1], target, theirs["rmse"], ours["rmse"]])
        if budget == 1:
            for label, key in (("whole process", "peak"), ("added by the fit", "added")):
                memory.append([f"{work}: {label}", theirs[key], ours[key], ours[key] / theirs[key], 0.5])
    print("Time per evaluation of a whole warm fit, and median RMSE on later rows, at one budget for both sides.")
    print("Budgets are cut to what the peer can do in a few seconds, which counts against our fixed costs.\n")
    print_table(["Work", "Peer", "Evaluations", "Peer ms", "Our ms", "Ratio", "Target", "Peer RMSE", "Our RMSE"], speed)
    if memory:
        print("A whole process includes its libraries. Neither side loads pandas, which neither requires.\n")
        print_table(["Peak memory", "Peer MB", "Our MB", "Share", "At most"], memory)
        search_peak(2)  # loads the compiled kernels
        print_table(
            ["Reservoir search, 2400 x 7", "Peak MB (should be flat)"],
            [[f"{n} candidates", search_peak(n)] for n in (50, 250)],
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
