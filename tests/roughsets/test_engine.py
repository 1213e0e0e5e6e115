"""The partition engine against dictionary-based counts, on tables large enough to reach each code path."""

from collections import Counter, defaultdict
from dataclasses import replace
from math import log2

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RAW_OPTIONS, build_frame, generate_tables

import rsr
from rsr.base.options import MethodParameters
from rsr.roughsets import criteria, measures
from rsr.roughsets.engine import bitsets, contingency
from rsr.roughsets.engine.blocks import Universe
from rsr.roughsets.engine.partition import compute_partition
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.relations import create_problem


def compute_expected_totals(columns, classes, weights):
    """Return the value of each measure on the partition by `columns`."""
    row_count = columns.shape[1]
    classes = range(row_count) if classes is None else classes.tolist()
    weights = [1] * row_count if weights is None else weights.tolist()
    blocks = defaultdict(Counter)
    for key, label, weight in zip(map(tuple, columns.T.tolist()), classes, weights, strict=True):
        blocks[key][label] += weight
    sizes = [(cell_size, block.total()) for block in blocks.values() for cell_size in block.values()]
    return {
        measures.count_boundary_rows: sum(cell for cell, block in sizes if cell < block),
        measures.compute_conditional_entropy: sum(cell * log2(block / cell) for cell, block in sizes),
        measures.count_conflicting_pairs: sum(cell * (block - cell) for cell, block in sizes),
    }


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("class_count", [2, 300, None])
@pytest.mark.parametrize("selected", [[], [1], [0, 1, 2], [3, 4], [5], [0, 6, 7, 8, 9]])
def test_scores_and_boundary_weight_match_reference_counts(selected, class_count, is_weighted):
    rng = np.random.default_rng(0)
    cardinalities = [2, 3, 4, 40, 256, 700, 1, 70_000, 70_000, 70_000]
    row_count = 1500
    columns = [size - 1 - rng.integers(0, size if size < 1000 else 3, row_count) for size in cardinalities]
    codes = np.array(columns, np.uint32)
    classes = None if class_count is None else rng.integers(0, class_count, row_count).astype(np.uint16)
    weights = rng.integers(1, 5, row_count) if is_weighted else None
    blocks = Universe(codes, cardinalities, classes, weights).create_blocks().add_attributes(selected)

    expected_weight = compute_expected_totals(codes[selected], classes, weights)[measures.count_boundary_rows]
    assert blocks.boundary_weight == expected_weight
    expected = [compute_expected_totals(codes[[*selected, candidate]], classes, weights) for candidate in range(8)]
    for measure in expected[0]:
        assert blocks.score_candidates(measure, range(8)) == pytest.approx([totals[measure] for totals in expected])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("selected", [[], [1], [2, 5]])
def test_joint_batched_counting_matches_reference_counts(selected, is_weighted, monkeypatch):
    monkeypatch.setattr(contingency, "_KEYS_PER_BATCH", 500)
    rng = np.random.default_rng(1)
    cardinalities = [2, 3, 4, 2, 1, 40, 3, 3, 300]
    row_count = 6001
    codes = np.array([rng.integers(0, cardinality, row_count) for cardinality in cardinalities], np.uint16)
    classes = (codes[0] + codes[2] * codes[6]) % 3
    weights = rng.integers(1, 5, row_count) if is_weighted else None
    blocks = Universe(codes, cardinalities, classes, weights).create_blocks().add_attributes(selected)
    measure = measures.compute_conditional_entropy
    expected = [compute_expected_totals(codes[[*selected, index]], classes, weights)[measure] for index in range(9)]
    assert blocks.score_candidates(measure, range(9)) == pytest.approx(expected)


def test_partition_discerns_rows_that_differ_beyond_64_key_bits():
    codes = np.zeros((200, 3), np.uint8)
    codes[0, 1] = codes[199, 2] = 1
    assert compute_partition(codes, [2] * 200).block_ids.tolist() == [0, 1, 2]
    assert compute_partition(codes, [2] * 200, range(1, 199)).block_ids.tolist() == [0, 0, 0]


@given(generate_tables(5, 30), st.booleans(), st.data())
def test_fast_paths_for_large_tables_match_oracle_losses(rows, is_weighted, data):
    weights = [data.draw(st.integers(1, 3)) if is_weighted else 1 for _ in rows]
    expanded_rows = [row for row, weight in zip(rows, weights, strict=True) for _ in range(weight)]
    table = replace(
        rsr.read_table(build_frame(rows), "d", **RAW_OPTIONS).binned, weights=np.array(weights) if is_weighted else None
    )
    selected = data.draw(st.sampled_from([*oracle.list_subsets(rows), set(range(oracle.count_attributes(rows)))]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(criteria, "should_parallelize", lambda row_count: True)
        goal = RegionGoal(create_problem(table, "partition", "value", MethodParameters()))
        boundary_weight, losses = goal.measure_attributes(sorted(selected))
        assert set(goal.core) == oracle.find_core(rows)
    positive_count = oracle.count_positive_rows(expanded_rows, selected)
    assert boundary_weight == len(expanded_rows) - positive_count
    assert losses == {
        attribute: positive_count - oracle.count_positive_rows(expanded_rows, selected - {attribute})
        for attribute in selected
    }


@pytest.mark.parametrize(("bit_count", "density"), [(14, 0.6), (70, 0.96), (130, 0.985)])
def test_find_minimal_sets_matches_brute_force(bit_count, density):
    masks = np.random.default_rng(0).random((1800, bit_count)) < density
    complements = [frozenset(np.flatnonzero(~mask).tolist()) for mask in masks]  # smaller, so faster to compare
    distinct = set(complements)
    indices, is_complete = bitsets.find_minimal_sets(bitsets.pack_bits(masks), 10_000)
    actual = [complements[index] for index in indices]
    assert is_complete
    assert len(actual) == len(set(actual))
    assert set(actual) == {candidate for candidate in distinct if not any(candidate < other for other in distinct)}
