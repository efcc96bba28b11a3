"""Run by `evaluation.py`, in the Python that has the Open Bandit Pipeline: arrays in, JSON out."""

import json
import sys
import time

import numpy as np
from obp import ope

ESTIMATORS = {
    "inverse_propensity": ope.InverseProbabilityWeighting(),
    "self_normalised": ope.SelfNormalizedInverseProbabilityWeighting(),
    "doubly_robust": ope.DoublyRobust(),
}
RESAMPLES = 100  # the default of its OffPolicyEvaluation; an estimator's own is 10,000


def main() -> None:
    inputs = dict(np.load(sys.argv[1]))
    wall, processor = time.perf_counter(), time.process_time()
    figures = {}
    for name, estimator in ESTIMATORS.items():
        figures[name] = estimator.estimate_policy_value(**inputs)
        estimator.estimate_interval(**inputs, n_bootstrap_samples=RESAMPLES, random_state=0)
    figures["seconds"] = time.perf_counter() - wall
    figures["cpu_seconds"] = time.process_time() - processor
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
