"""Times the Python API, excluding process start-up, and prints the seconds as JSON.

Usage: python -m benchmarks.in_process interfaces TABLE.csv
       python -m benchmarks.in_process updates TABLE.csv STATE BATCH.csv
"""

import json
import sys
import time

import pandas as pd

import rsr
from rsr.sklearn import ReductSelector


def measure_call(function, *arguments, **options) -> float:
    """Return the minimum duration in seconds of three calls of `function(*arguments, **options)`."""
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        function(*arguments, **options)
        durations.append(time.perf_counter() - start)
    return min(durations)


def measure_interfaces(table_path: str) -> dict[str, float]:
    """Return the seconds to reduce `table_path` as a DataFrame, as an array, and with `ReductSelector`."""
    frame = pd.read_csv(table_path, engine="pyarrow")
    features = frame.iloc[:, :-1]
    classes = frame.iloc[:, -1].factorize()[0]
    return {
        "frame": measure_call(rsr.reduce, frame, method="entropy"),
        "array": measure_call(rsr.reduce, features.assign(d=classes).to_numpy(), method="entropy"),
        "selector": measure_call(ReductSelector("entropy").fit, features, classes),
    }


def measure_updates(table_path: str, state_path: str, batch_path: str) -> dict[str, float]:
    """Return the seconds to add and remove `batch_path` in the tracker `state_path`, and to reduce `table_path`."""
    tracker = rsr.Tracker(state_path)
    update_seconds = {
        "add_rows": measure_call(tracker.add_rows, batch_path),
        "remove_rows": measure_call(tracker.remove_rows, batch_path),
    }
    return {"fresh": measure_call(rsr.reduce, table_path), **update_seconds}


JOBS = {"interfaces": measure_interfaces, "updates": measure_updates}

if __name__ == "__main__":
    job_name, *paths = sys.argv[1:]
    print(json.dumps(JOBS[job_name](*paths)))
