"""Each fast path gives the result of the general path, and the benchmark's patch disables it."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from support import RAW_OPTIONS

import rsr
from benchmarks.fast_paths import CASES
from benchmarks.toggle_fast_path import disable_fast_path
from rsr.io.formats import block_parser, dialect
from rsr.roughsets import criteria
from rsr.roughsets.engine import cover, fuzzy, sparse
from rsr.roughsets.search import edge_lists, enumeration, lattice

# The owner and name of a function that only the fast path calls.
ENTRY_POINTS = {
    "edge_lists": (edge_lists, "iterate_transversals"),
    "lattice": (lattice, "iterate_reducts"),
    "cube": (criteria, "compute_leave_one_out_weights"),
    "sparse": (sparse.SparseTable, "score_columns"),
    "cover": (cover.ToleranceCover, "add_tolerance"),
    "close_pairs": (fuzzy, "iterate_close_pairs"),
    "narrow_columns": (block_parser, "build_narrow_columns"),
}


def reduce_table(table, **options):
    """Return the JSON document of `rsr.reduce`, without its timings."""
    return rsr.reduce(table, **options).to_dict() | {"timings": None}


def run_workload(name, monkeypatch, directory):
    """Return the result of a small job, with the size threshold of the fast path `name` lowered to include it."""
    rng = np.random.default_rng(0)
    match name:
        case "edge_lists":
            monkeypatch.setattr(enumeration, "_EDGE_LIST_WORK_THRESHOLD", 0)
            return sorted(rsr.reducts(rng.integers(0, 3, (30, 12)), **RAW_OPTIONS).reducts)
        case "lattice":
            return sorted(rsr.reducts(rng.integers(0, 4, (250, 14)), **RAW_OPTIONS).reducts)
        case "cube":
            monkeypatch.setattr(criteria, "should_parallelize", lambda _: True)
            return reduce_table(rng.integers(0, 3, (300, 6)))
        case "sparse":
            monkeypatch.setattr(sparse, "_MIN_CELLS", 0)
            return reduce_table(np.c_[rng.random((200, 300)) < 0.01, rng.integers(0, 2, 200)], method="entropy")
        case "cover":
            cells = np.where(rng.random((100, 8)) < 0.05, np.nan, rng.integers(0, 4, (100, 8)))
            return reduce_table(np.c_[cells, rng.integers(0, 2, 100)], method="positive-region", missing="any")
        case "close_pairs":
            result = rsr.reduce(np.c_[rng.random((400, 6)), rng.integers(0, 2, 400)], method="fuzzy")
            return result.reduct, round(result.dependency, 9)
        case "narrow_columns":
            monkeypatch.setattr(dialect, "_HEAD_BYTES", 1000)
            path = directory / "table.csv"
            pd.DataFrame(rng.integers(0, 4, (200, 10))).add_prefix("a").to_csv(path, index=False)
            return reduce_table(path)


@pytest.mark.parametrize("name", sorted({name for name, *_ in CASES}))
def test_fast_path_matches_general_path(name, monkeypatch, tmp_path):
    owner, function_name = ENTRY_POINTS[name]
    with patch.object(owner, function_name, autospec=True, side_effect=getattr(owner, function_name)) as entry_point:
        with disable_fast_path(name):
            expected = run_workload(name, monkeypatch, tmp_path)
        entry_point.assert_not_called()
        actual = run_workload(name, monkeypatch, tmp_path)
        entry_point.assert_called()
    assert actual == expected
