"""Runs one peer library on a clean CSV with the decision last, and prints the size of its result as JSON.

Usage: python run_peer.py greedy|daar|bireduct|keys|frfs TABLE.csv

This script runs on Python 3.11, which has no `lazy import`. Each job imports its libraries inside its function, so
that its measured time includes no other job's imports.
"""

import json
import sys


def read_integer_table(path):
    """Return the features and the decisions of the CSV at `path` as integer arrays."""
    import pandas as pd

    frame = pd.read_csv(path, keep_default_na=False, na_filter=False)
    for name, dtype in frame.dtypes.items():
        if dtype != "int64":
            frame[name] = frame[name].factorize()[0]
    cells = frame.to_numpy()
    return cells[:, :-1], cells[:, -1]


def run_scikit_rough(job_name, path):
    """Return the number of attributes that the scikit-rough heuristic `job_name` selects in `path`."""
    from skrough.algorithms import bireducts, reducts
    from skrough.disorder_measures import entropy

    heuristic, options = {
        "greedy": (reducts.get_approx_reduct_greedy_heuristic, {"epsilon": 0.0}),
        "daar": (reducts.get_approx_reduct_daar_heuristic, {}),
        "bireduct": (bireducts.get_bireduct_greedy_heuristic, {"epsilon": 0.0}),
    }[job_name]
    results = heuristic(*read_integer_table(path), disorder_fun=entropy, seed=0, **options)
    return len(results[0].attrs)


def run_hpivalid(path):
    """Return the number of minimal keys that Desbordante's HPIValid finds in `path`."""
    from desbordante.ucc.algorithms import HPIValid

    miner = HPIValid()
    miner.load_data(table=(path, ",", True))
    miner.execute()
    return len(miner.get_uccs())


def run_frfs(path):
    """Return the number of features that fuzzy-rough-learn's FRFS selects in `path`."""
    import pandas as pd
    from frlearn.feature_preprocessors import FRFS

    frame = pd.read_csv(path)
    model = FRFS()(frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].factorize()[0])
    return int(model.selection.sum())


def run_job(job_name, path):
    """Return the result size of the job `job_name` on `path`."""
    if job_name == "keys":
        return run_hpivalid(path)
    if job_name == "frfs":
        return run_frfs(path)
    return run_scikit_rough(job_name, path)


if __name__ == "__main__":
    print(json.dumps({"count": run_job(*sys.argv[1:])}))
