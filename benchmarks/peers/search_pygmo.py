"""pygmo's PSO on the sphere written in Python. Arguments: population, iterations, and the optimum as JSON."""

import json
import sys
import time

import numpy as np
import pygmo

population, iterations, optimum = int(sys.argv[1]), int(sys.argv[2]), np.array(json.loads(sys.argv[3]))


class Sphere:
    def fitness(self, x):
        offset = x - optimum
        return [offset @ offset]

    def get_bounds(self):
        return [-100.0] * len(optimum), [100.0] * len(optimum)


costs, finals = [], []
for seed in range(3):
    start = time.perf_counter()
    swarm = pygmo.algorithm(pygmo.pso(gen=iterations, seed=seed)).evolve(
        pygmo.population(Sphere(), population, seed=seed)
    )
    costs.append((time.perf_counter() - start) / swarm.problem.get_fevals())
    finals.append(swarm.champion_f[0])
print(json.dumps([min(costs), np.median(finals)]))
