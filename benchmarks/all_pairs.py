"""Baseline for `-m neighbourhood`: the same search, but each positive region compares all pairs of rows.

Usage: python -m benchmarks.all_pairs TABLE.csv
"""

import json
import sys
from functools import cache

import numpy as np
import pandas as pd

RADIUS = 0.1 + 1e-9
BATCH_ROW_COUNT = 16

frame = pd.read_csv(sys.argv[1])
values = frame.iloc[:, :-1].to_numpy().T
classes = frame.iloc[:, -1].factorize()[0].astype(np.int8)
shifted_values = values - values.min(axis=1)[:, None]
scaled_columns = np.ascontiguousarray(shifted_values / np.ptp(values, axis=1)[:, None], np.float32)


@cache
def count_positive_rows(attributes: frozenset[int]) -> int:
    """Return the number of rows that have no row of another class within `RADIUS` on all `attributes`."""
    positive_count = 0
    for start in range(0, len(classes), BATCH_ROW_COUNT):
        batch = slice(start, start + BATCH_ROW_COUNT)
        is_conflicting = classes[batch, None] != classes
        for column in scaled_columns[sorted(attributes)]:
            is_conflicting &= np.abs(column[batch, None] - column) <= RADIUS
        positive_count += np.count_nonzero(~is_conflicting.any(axis=1))
    return positive_count


all_attributes = frozenset(range(len(scaled_columns)))
full_count = count_positive_rows(all_attributes)
core = frozenset(index for index in all_attributes if count_positive_rows(all_attributes - {index}) < full_count)
reduct = core
while count_positive_rows(reduct) < full_count:
    candidates = (reduct | {index} for index in sorted(all_attributes - reduct))
    reduct = max(candidates, key=count_positive_rows)
for attribute in sorted(reduct - core):
    if count_positive_rows(reduct - {attribute}) == full_count:
        reduct -= {attribute}
print(json.dumps({"count": len(reduct)}))
