"""FilterPy's EKF and UKF on the weights of a 9-9-2 network. Prints each one's seconds and final weights."""

import json
import sys
import time

import numpy as np
from filterpy.kalman import ExtendedKalmanFilter, MerweScaledSigmaPoints, UnscentedKalmanFilter

case = dict(np.load(sys.argv[1]))
SIZE = len(case["weights"])


def network(weights, row):
    units = weights[:-2].reshape(9, 12)
    return 1 / (1 + np.exp(-units[:, :10] @ row)) @ units[:, 10:] + weights[-2:]


def jacobian(weights, row):
    units = weights[:-2].reshape(9, 12)
    activity = 1 / (1 + np.exp(-units[:, :10] @ row))
    slopes = np.zeros((2, 9, 12))
    slopes[:, :, :10] = (units[:, 10:].T * activity * (1 - activity))[:, :, None] * row
    slopes[0, :, 10] = slopes[1, :, 11] = activity
    return np.hstack([slopes.reshape(2, -1), np.eye(2)])


def extended():
    kalman = ExtendedKalmanFilter(SIZE, 2)
    return kalman, lambda row, result: kalman.update(result, jacobian, network, args=(row,), hx_args=(row,))


def unscented():
    points = MerweScaledSigmaPoints(SIZE, alpha=1.0, beta=2.0, kappa=0.0)
    kalman = UnscentedKalmanFilter(SIZE, 2, 1.0, network, lambda weights, _: weights, points)
    return kalman, lambda row, result: kalman.update(result, row=row)


def run(make):
    kalman, update = make()
    kalman.x, kalman.R = case["weights"].copy(), np.diag(case["noise"])
    kalman.P, kalman.Q = case["variance"] * np.eye(SIZE), case["drift"] * np.eye(SIZE)
    rows, start = np.column_stack([case["rows"], np.ones(len(case["rows"]))]), time.perf_counter()
    for row, result in zip(rows, case["results"], strict=True):
        kalman.predict()
        update(row, result)
    return time.perf_counter() - start, kalman.x.tolist()


print(json.dumps({"ekf": min(run(extended) for _ in range(3)), "ukf": min(run(unscented) for _ in range(2))}))
