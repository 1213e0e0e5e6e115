"""Decision bireducts (Ślęzak and Janusz, 2011): minimal attributes that determine the decision on maximal rows."""

from fractions import Fraction

import numpy as np

from rsr.base.formatting import format_count, format_list
from rsr.roughsets import measures
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.blocks import Blocks, Universe
from rsr.roughsets.engine.partition import compute_partition
from rsr.roughsets.engine.votes import count_votes, find_majority_classes
from rsr.roughsets.goals import CriterionGoal, RegionGoal
from rsr.roughsets.reducers import Finding
from rsr.roughsets.search.greedy import prune_attributes, select_forward


def find_reduct(goal: RegionGoal[Blocks], max_attributes: int | None = None) -> Finding:
    """Return a bireduct, grown by entropy to `max_attributes` or 1 - epsilon of the attainable majority rows."""
    problem = goal.problem
    table = problem.table
    classes = table.classes
    assert classes is not None
    unavoidable_weight = _count_minority_rows(problem.full_granulation)
    allowance = unavoidable_weight + int(Fraction(str(goal.epsilon)) * (problem.total_weight - unavoidable_weight))
    steps = select_forward(
        Criterion(problem.initial_granulation, problem.attributes, 0, measures.compute_conditional_entropy),
        lambda blocks: len(blocks.attributes) == max_attributes or _count_minority_rows(blocks) <= allowance,
    )
    selected = sorted(step.attribute for step in steps)
    blocks = compute_partition(table.codes, table.value_counts, selected)
    kept_rows = np.flatnonzero(
        classes == find_majority_classes(blocks.block_ids, blocks.block_count, classes, table.weights)[blocks.block_ids]
    )
    universe = Universe(table.codes, table.value_counts, classes)
    reduct = prune_attributes(Criterion(universe.create_blocks(kept_rows), problem.attributes), selected)
    # Fewer attributes give larger blocks, with which an excluded row may be consistent again.
    if len(reduct) < len(selected):
        blocks = compute_partition(table.codes, table.value_counts, reduct)
    is_kept = (
        classes
        == find_majority_classes(blocks.block_ids[kept_rows], blocks.block_count, classes[kept_rows])[blocks.block_ids]
    )
    excluded_rows = table.get_row_numbers(np.flatnonzero(~is_kept)).tolist()
    note = f"The bireduct leaves out {format_count(len(excluded_rows), 'row')}: {format_list(excluded_rows)}."
    return Finding(
        reduct,
        "These attributes decide all rows but those left out; no attribute can go, and no row can come back.",
        steps=[step.divide_score(problem.total_weight) for step in steps],
        custom_goal=CriterionGoal(
            "kept-rows", Criterion(universe.create_blocks(np.flatnonzero(is_kept)), problem.attributes)
        ),
        details={"rows_left_out": excluded_rows},
        notes=(note,) if excluded_rows else (),
    )


def _count_minority_rows(blocks: Blocks) -> int:
    """Return the weight of the rows in `blocks` whose class is not their block's majority class."""
    assert blocks.counter.classes is not None
    votes = count_votes(blocks.block_ids, blocks.counter.classes, blocks.counter.weights)
    return int(blocks.boundary_weight - votes.compute_max_weights(blocks.block_count).sum())
