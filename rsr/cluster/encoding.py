"""Encoding the workers' chunks of cells as shards of integer codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rsr.base import progress
from rsr.base.arrays import get_code_dtype
from rsr.base.table import DecisionTable
from rsr.cluster.engine.shards import Shard
from rsr.cluster.reading.dataset import RemoteDataset
from rsr.cluster.reading.lookups import RowLookup
from rsr.cluster.scheduling import Future
from rsr.io.chunks import Chunk


@dataclass(frozen=True)
class _ShardLookups:
    conditions: Sequence[RowLookup]
    classes: RowLookup | None
    weights: RowLookup | None


def encode_shards(dataset: RemoteDataset) -> tuple[DecisionTable, list[Future]]:
    """Return a zero-row decision table with the attributes of `dataset`, and one shard per chunk."""
    remote_table = dataset.remote_table
    conditions = [
        column.encode_values(cuts) for column, cuts in zip(dataset.conditions, dataset.fit_cuts(), strict=True)
    ]
    lookups = _ShardLookups(
        conditions=[remote_table.create_code_lookup(attribute, codes) for attribute, codes in conditions],
        classes=dataset.class_lookup if dataset.decisions else None,
        weights=dataset.weight_lookup,
    )

    progress.report_progress("Encoding the table")
    attributes = tuple(attribute for attribute, _ in conditions)
    max_value_count = max((attribute.value_count for attribute in attributes), default=1)
    encode_chunk = partial(_encode_chunk, max_value_count, remote_table.profile.row_count)
    shards = remote_table.map_chunks(encode_chunk, remote_table.chunk_offsets, shared=lookups)

    no_codes = np.empty((len(attributes), 0), np.uint8)
    decision = dataset.encoded_decision[0] if dataset.encoded_decision else None
    return DecisionTable(attributes, no_codes, decision, None, weights_are_counts=dataset.weight_scale == 1), shards


def _encode_chunk(max_value_count: int, total_rows: int, lookups: _ShardLookups, chunk: Chunk, offset: int) -> Shard:
    table = chunk.table
    codes = np.empty((len(lookups.conditions), table.row_count), get_code_dtype(max_value_count))
    for attribute, lookup in enumerate(lookups.conditions):
        codes[attribute] = lookup(table)
    return Shard(
        codes,
        row_indices=np.arange(offset, offset + table.row_count).astype(
            np.uint32 if total_rows < 1 << 32 else np.uint64
        ),
        classes=lookups.classes(table) if lookups.classes else None,
        weights=lookups.weights(table) if lookups.weights else None,
    )
