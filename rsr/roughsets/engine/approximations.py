"""Lower and upper approximations of the decision classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import IntArray
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.engine.granulation import Granulation
from rsr.roughsets.engine.neighbourhoods import Neighbourhoods
from rsr.roughsets.engine.votes import count_votes


class ClassApproximation(NamedTuple):
    """The row indices of one class. Its upper approximation is the union of `lower` and `boundary`."""

    members: IntArray
    lower: IntArray
    boundary: IntArray


class ApproximationSizes(NamedTuple):
    """The total weights of the fields of `ClassApproximation`, indexed by class."""

    members: IntArray
    lower: IntArray
    boundary: IntArray


def group_rows_by_code(codes: IntArray, code_count: int) -> list[IntArray]:
    """Return the ascending row indices for each code below `code_count`."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=code_count))[:-1])


def iterate_approximations(
    granulation: Granulation, classes: IntArray, class_count: int
) -> Iterator[ClassApproximation]:
    """Yield the approximation of each class under `granulation`."""
    if isinstance(granulation, Blocks):
        return _approximate_by_blocks(granulation, classes, class_count)
    if isinstance(granulation, Neighbourhoods):
        return _approximate_by_neighbourhoods(granulation, classes, class_count)
    raise TypeError(f"granulation must be Blocks or Neighbourhoods, got {type(granulation).__name__}")


def compute_approximation_sizes(
    granulation: Granulation, classes: IntArray, class_count: int, weights: IntArray | None
) -> ApproximationSizes:
    """Return the sizes of the approximations under `granulation`, weighted by `weights` if given."""
    weights = np.ones(len(classes), np.int64) if weights is None else weights
    if not isinstance(granulation, Blocks):
        approximations = iterate_approximations(granulation, classes, class_count)
        sizes = [[weights[rows].sum() for rows in approximation] for approximation in approximations]
        return ApproximationSizes(*np.array(sizes).T)
    # Count blocks instead of listing rows: each of many classes can have nearly all rows in its boundary.
    boundary_rows = granulation.row_indices
    members = np.bincount(classes, weights, class_count)
    lower = members - np.bincount(classes[boundary_rows], weights[boundary_rows], class_count)
    block_weights = np.bincount(granulation.block_ids, weights[boundary_rows])
    votes = count_votes(granulation.block_ids, classes[boundary_rows])
    boundary = np.bincount(votes.classes, block_weights[votes.block_ids], class_count)
    return ApproximationSizes(members.astype(np.int64), lower.astype(np.int64), boundary.astype(np.int64))


def _approximate_by_blocks(blocks: Blocks, classes: IntArray, class_count: int) -> Iterator[ClassApproximation]:
    block_ids = np.full(len(classes), -1)  # -1 for the rows of pure blocks
    block_ids[blocks.row_indices] = blocks.block_ids
    sorted_rows = blocks.row_indices[np.argsort(blocks.block_ids)]
    block_sizes = np.bincount(blocks.block_ids, minlength=blocks.block_count)
    block_starts = np.cumsum(block_sizes) - block_sizes
    for members in group_rows_by_code(classes, class_count):
        member_blocks = block_ids[members]
        boundary_blocks = np.unique(member_blocks[member_blocks >= 0])
        sizes = block_sizes[boundary_blocks]
        offsets = np.repeat(block_starts[boundary_blocks] - np.cumsum(sizes) + sizes, sizes)
        yield ClassApproximation(members, members[member_blocks < 0], sorted_rows[offsets + np.arange(len(offsets))])


def _approximate_by_neighbourhoods(
    granulation: Neighbourhoods, classes: IntArray, class_count: int
) -> Iterator[ClassApproximation]:
    is_boundary = np.zeros(len(classes), bool)
    is_boundary[granulation.rows] = True
    for class_code, members in enumerate(group_rows_by_code(classes, class_count)):
        non_members = granulation.rows[classes[granulation.rows] != class_code]
        witnesses = granulation.space.find_witnesses(granulation.attributes, non_members, among=members)
        boundary = np.concatenate([members[is_boundary[members]], non_members[witnesses >= 0]])
        yield ClassApproximation(members, members[~is_boundary[members]], boundary)
