"""Runs one reduction on a local Dask cluster and prints JSON, with the pass and byte counts that the backend logs.

Usage: python -m benchmarks.on_dask TABLE.csv WORKER_COUNT
"""

import json
import logging.handlers
import sys

import rsr

if __name__ == "__main__":
    handler = logging.handlers.BufferingHandler(100)
    logger = logging.getLogger("rsr.cluster")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    result = rsr.reduce(sys.argv[1], method="entropy", backend="dask", workers=int(sys.argv[2]))
    cluster_metrics = handler.buffer[-1].args
    print(json.dumps({"reduct": result.reduct, "timings": result.timings, **cluster_metrics}))
