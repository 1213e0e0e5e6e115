"""Sparse scoring against dictionary-based counts of every cell."""

from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

import rsr
from rsr.roughsets import measures
from rsr.roughsets.engine import sparse
from rsr.roughsets.engine.blocks import Universe

REFERENCE_TERMS = {
    measures.count_boundary_rows: lambda cell_size, block_size: cell_size * (cell_size != block_size),
    measures.compute_conditional_entropy: lambda cell_size, block_size: cell_size * np.log2(block_size / cell_size),
    measures.count_conflicting_pairs: lambda cell_size, block_size: cell_size * (block_size - cell_size),
}


def compute_expected_score(measure, columns, classes, weights):
    cell_sizes = Counter()
    block_sizes = Counter()
    for key, decision, weight in zip(map(tuple, columns.T.tolist()), classes.tolist(), weights.tolist(), strict=True):
        cell_sizes[key, decision] += weight
        block_sizes[key] += weight
    return sum(REFERENCE_TERMS[measure](cell_size, block_sizes[key]) for (key, _), cell_size in cell_sizes.items())


@pytest.mark.parametrize("measure", REFERENCE_TERMS)
@pytest.mark.parametrize("seed", range(4))
def test_cached_scores_match_reference_for_nested_and_unrelated_sets(seed, measure):
    rng = np.random.default_rng(seed)
    default_codes = rng.integers(0, 3, 12)
    is_stored = rng.random((12, 150)) < 0.15
    codes = np.where(is_stored, rng.integers(0, 3, (12, 150)), default_codes[:, None]).astype(np.uint8)
    classes = rng.integers(0, 2 + seed // 2, 150)
    weights = rng.integers(1, 5, 150) if seed % 2 else None
    row_weights = np.ones(150, int) if weights is None else weights
    table = sparse.SparseTable(codes, default_codes, classes, weights)
    initial_blocks = Universe(codes, [3] * 12, classes, weights).create_blocks()
    for selected in [*(list(range(size)) for size in range(9)), [11, 10], [11, 10, 3]]:
        blocks = initial_blocks.add_attributes(selected)
        scores = table.score_columns(measure, blocks.row_indices, blocks.block_ids, blocks.block_count)
        expected = [compute_expected_score(measure, codes[[*selected, i]], classes, row_weights) for i in range(12)]
        assert scores == pytest.approx(expected)


@pytest.mark.parametrize("method", ["entropy", "positive-region", "discernibility"])
def test_sparse_and_dense_scoring_give_the_same_reduct(monkeypatch, method):
    rng = np.random.default_rng(0)
    cells = (rng.random((300, 400)) < 0.01) * rng.integers(-1, 3, (300, 400))
    cells[:, -1] = rng.integers(0, 2, 300)
    expected = rsr.reduce(cells, method=method).reduct
    monkeypatch.setattr(sparse, "_MIN_CELLS", 0)
    assert sparse.SparseTable.create_if_sparse(cells.T, cells[:, -1], None)
    assert rsr.reduce(csr_array(cells), method=method).reduct == expected
