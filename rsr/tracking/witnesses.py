"""Witnesses: pairs of rows that prove that an attribute of the reduct is necessary.

The rows of a pair must be discerned, and within the reduct only that attribute discerns them. The first row is in the
positive region of all attributes, and would leave it without the attribute. A pair is valid while both rows are
tracked and the first remains in the positive region. If all distinct rows must be discerned, both only need to be
tracked.
"""

from collections.abc import Sequence

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.blocks import Blocks, Universe
from rsr.roughsets.engine.neighbourhoods import Neighbourhoods
from rsr.tracking.summary import WitnessPairs

_MAX_REDUCT_WITNESSES = 12  # Per attribute.
_MAX_CORE_WITNESSES = 192  # Per attribute.
_MAX_SAMPLE_ROWS = 4096
_SUBBLOCK_COUNT = 16


def find_reduct_witnesses(
    criterion: Criterion[Blocks], reduct: AttributeIndices, names: Sequence[str], codes: IntArray
) -> WitnessPairs:
    """Return witnesses for each attribute of `reduct` on a partition. The engine's pairs are checked in `codes`."""
    witnesses: WitnessPairs = {names[attribute]: [] for attribute in reduct}
    for attribute, blocks in criterion.iterate_leave_one_out(reduct):
        for first_row, second_row in _sample_conflicts(blocks):
            differing_attributes = [other for other in reduct if codes[other, first_row] != codes[other, second_row]]
            if differing_attributes == [attribute]:
                witnesses[names[attribute]].append([first_row, second_row])
    return witnesses


def _sample_conflicts(blocks: Blocks) -> list[list[int]]:
    """Return random conflicts of `blocks` with distinct first rows, so that one update rarely invalidates all."""
    sample, row_indices = _sample_blocks(blocks)
    sample_size = len(row_indices)
    # All conflicts of a block have the same first row, so a large block yields more pairs when it is subdivided.
    subdivided = sample.split_by_column(np.arange(sample_size) % _SUBBLOCK_COUNT, _SUBBLOCK_COUNT)
    undivided = sample.split_by_column(np.zeros(sample_size, np.intp), 1)
    pairs = [row_indices[partition.find_conflicts(sample_size).pairs] for partition in (subdivided, undivided)]
    pairs.append(blocks.find_conflicts(1).pairs)  # The sample may have no conflict.
    pairs_by_first_row = {pair[0]: pair for pair in np.concatenate(pairs).tolist()}
    return list(pairs_by_first_row.values())[:_MAX_REDUCT_WITNESSES]


def _sample_blocks(blocks: Blocks) -> tuple[Blocks, IntArray]:
    """Return `blocks` restricted to random rows, in a universe of only those rows, and their original indices."""
    sample_size = min(blocks.active_row_count, _MAX_SAMPLE_ROWS)
    active_indices = np.random.default_rng(0).choice(blocks.active_row_count, sample_size, replace=False)
    row_indices = blocks.row_indices[active_indices]
    universe = blocks.universe
    sample_universe = Universe(
        codes=np.empty((0, sample_size), np.uint8),
        cardinalities=[],
        classes=None if universe.classes is None else universe.classes[row_indices],
        original_classes=None if universe.original_classes is None else universe.original_classes[row_indices],
        boundary_class=universe.boundary_class,
    )
    return Blocks(sample_universe, (), None, blocks.block_ids[active_indices], blocks.block_count), row_indices


def find_core_witnesses(
    full_granulation: Neighbourhoods, superreduct: AttributeIndices, names: Sequence[str], known_witnesses: WitnessPairs
) -> WitnessPairs:
    """Return for each core attribute of `full_granulation` the conflicts that no other attribute discerns.

    Only `superreduct` is searched, since it contains the core. A valid pair in `known_witnesses` avoids a search.
    """
    witnesses = {}
    for attribute in superreduct:
        pairs: IntArray = np.array(known_witnesses.get(names[attribute], []), np.intp).reshape(-1, 2)
        pairs = pairs[~np.isin(pairs[:, 0], full_granulation.rows)]
        for other_attribute, tolerance in enumerate(full_granulation.space.tolerances):
            if other_attribute != attribute:
                pairs = pairs[tolerance.accepts_rows(pairs[:, 0], pairs[:, 1])]
        if not len(pairs):
            coarsened = full_granulation.remove_attributes([attribute]).drop_unresolvable_conflicts(full_granulation)
            pairs = coarsened.find_conflicts(_MAX_CORE_WITNESSES).pairs
        if len(pairs):
            witnesses[names[attribute]] = pairs.tolist()
    return witnesses


def filter_valid_witnesses(witnesses: WitnessPairs, removed_ids: set[int], boundary_ids: set[int]) -> WitnessPairs:
    """Return the `witnesses` with no row in `removed_ids` and no first row in `boundary_ids`."""
    return {
        name: [pair for pair in pairs if removed_ids.isdisjoint(pair) and pair[0] not in boundary_ids]
        for name, pairs in witnesses.items()
    }
