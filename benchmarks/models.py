"""The searched models against mealpy, IntelELM and ReservoirPy, on simulated records: python benchmarks/models.py"""

import os
import sys

from harness import peer_python, print_table, run_peer

PEERS = {
    "wavelet": ("mealpy", "mealpy==3.0.3"),
    "elm": ("intelelm", "intelelm==1.3.0 mealpy==3.0.3"),
    "reservoir": ("reservoirpy", "reservoirpy==0.4.3"),
}
# Work, model, target ratio, (rows, inputs), evaluations, the peer's seeds, further arguments.
CASES = [
    ("Wavelet network search, 700 x 9", "wavelet", 40, (700, 9), 4040, 3, ()),
    ("WOA-ELM, 700 x 9, 20 hidden", "elm", 40, (700, 9), 3030, 2, (20,)),
    ("WOA-ELM, 10,000 x 20, 50 hidden", "elm", 40, (10_000, 20), 240, 1, (50,)),
    ("Reservoir search, 150 x 2", "reservoir", 40, (150, 2), 120, 1, ()),
    ("Reservoir search, 2400 x 7", "reservoir", 20, (2400, 7), 80, 1, ()),
    ("Reservoir fit, 100,000 x 10, 300 units", "reservoir", 8, (100_000, 10), 1, 2, ()),
]
OUR_SEEDS = 5


def main(only=""):
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they hold NumPy back, on either side
        os.environ.pop(name, None)
    speed, memory = [], []
    for work, model, target, shape, budget, seeds, more in CASES:
        if only not in work:
            continue
        peer = PEERS[model][0]
        theirs = run_peer(peer_python(*PEERS[model]), f"models_{peer}.py", *shape, budget, seeds, *more)
        ours = run_peer(sys.executable, "models_softgauge.py", model, *shape, budget, OUR_SEEDS, *more)
        times = 1e3 * theirs["seconds"], 1e3 * ours["seconds"]
        speed.append([work, peer, budget, *times, times[0] / times[1], target, theirs["rmse"], ours["rmse"]])
        if budget == 1:
            for label, key in (("Whole process", "peak"), ("Added by the fit", "added")):
                memory.append([f"{work}: {label.lower()}", theirs[key], ours[key], ours[key] / theirs[key], 0.5])
    print("Time per evaluation of a whole warm fit, and median RMSE on later rows, at one budget for both sides.")
    print("Budgets are cut to what the peer can do in a few seconds, which counts against our fixed costs.\n")
    print_table(["Work", "Peer", "Evaluations", "Peer ms", "Our ms", "Ratio", "Target", "Peer RMSE", "Our RMSE"], speed)
    print_table(["Peak memory", "Peer MB", "Our MB", "Share", "At most"], memory)


if __name__ == "__main__":
    main(*sys.argv[1:])
