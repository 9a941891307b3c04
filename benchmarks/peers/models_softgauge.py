"""Our side, in a process of its own like the peers: MODEL ROWS WIDTH EVALUATIONS SEEDS [HIDDEN]"""

import sys

from models_common import dynamic_record, report, static_record

from softgauge import models

sys.modules["pandas"] = None  # as in a plain install; scikit-learn imports it wherever it can

name, (rows, width, budget, seeds, *hidden) = sys.argv[1], map(int, sys.argv[2:])
model = {
    "ega-wavelet": models.WaveletNetwork(search="ega", epochs=0),
    "pso-wavelet": models.WaveletNetwork(search="pso", epochs=0),
    "trained-wavelet": models.WaveletNetwork(search="ega", epochs=10),
    "elm": models.ExtremeLearningMachine(*hidden, search="woa"),
    "reservoir": models.EchoStateNetwork(search="iga" if budget > 1 else None),
}[name]
record = dynamic_record if name == "reservoir" else static_record


def fit(X, y, seed):
    training = 4 * getattr(model, "epochs", 0)  # an epoch is a forward and a backward pass, then a forward one to check
    model.set_params(evaluations=budget - training, random_state=seed).fit(X, y)
    return model.predict, max(model.n_evaluations_ + training, 1)


model.set_params(evaluations=120).fit(*record(700, width)[:2])  # loads the compiled kernels
report(fit, record(rows, width), seeds)
