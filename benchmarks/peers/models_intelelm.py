"""IntelELM's WOA-ELM: ROWS WIDTH EVALUATIONS SEEDS HIDDEN"""

import sys

from intelelm import MhaElmRegressor
from models_common import report, static_record

rows, width, budget, seeds, hidden = map(int, sys.argv[1:])


class Counted(MhaElmRegressor):
    calls = 0

    def objective_function(self, solution=None):
        self.calls += 1
        return super().objective_function(solution)


def fit(X, y, seed):
    whales = {"epoch": budget // 30 - 1, "pop_size": 30}
    model = Counted((hidden,), "sigmoid", "RMSE", "OriginalWOA", whales, seed=seed, lb=-1.0, ub=1.0).fit(X, y)
    return model.predict, model.calls


report(fit, static_record(rows, width), seeds)
