"""Time FCMpy's genetic learning of a map from the states in a .npy file, counting the maps that it evaluates."""

import json
import sys
import time

import numpy as np
import pandas as pd
from fcmpy.ml.genetic.evaluation import PopulationEvaluation
from fcmpy.ml.genetic.rcga import RCGA

states = pd.DataFrame(np.load(sys.argv[1])).add_prefix("C")
evaluations, run_map = 0, PopulationEvaluation.gen_data


def counted(**arguments):
    global evaluations
    evaluations += 1
    return run_map(**arguments)


PopulationEvaluation.gen_data = staticmethod(counted)
np.random.seed(0)  # noqa: NPY002
start = time.perf_counter()
RCGA(states, population_size=100, transfer="tanh").run(n_iterations=3, threshold=1.0)
print(json.dumps({"seconds": time.perf_counter() - start, "evaluations": evaluations}))
