"""Local reducts: the minimal sets of attributes that determine the decision of one row."""

import numpy as np

from rsr.roughsets.criteria import Criterion, Problem
from rsr.roughsets.engine.blocks import Universe
from rsr.roughsets.engine.neighbourhoods import Neighbourhoods


class IndiscernibleRowError(Exception):
    """No attribute discerns the row from `conflicting_row`, which has a different decision."""

    def __init__(self, conflicting_row: int) -> None:
        self.conflicting_row = conflicting_row


def build_local_criterion(problem: Problem, row: int) -> Criterion:
    """Return the criterion that discerns `row` from every row of another class, or raise IndiscernibleRowError."""
    table = problem.table
    if isinstance(problem.initial_granulation, Neighbourhoods):
        space = problem.initial_granulation.space
        query_rows = np.full(table.row_count, row)
        differences = np.array(
            [~tolerance.accepts_rows(query_rows, space.rows) for tolerance in space.tolerances], bool
        )
        differences = differences.reshape(len(problem.attributes), table.row_count)
    else:
        differences = table.codes != table.codes[:, row, None]
    if table.classes is None:
        is_conflicting = (table.codes != table.codes[:, row, None]).any(axis=0)
    else:
        is_conflicting = table.classes != table.classes[row]
    if len(indiscernible_rows := np.flatnonzero(is_conflicting & ~differences.any(axis=0))):
        raise IndiscernibleRowError(int(indiscernible_rows[0]))

    # Build a two-class table of `row` and its conflicting rows. `row` comes first, so that every conflict includes it.
    rows = np.append(row, np.flatnonzero(is_conflicting))
    codes = differences.take(rows, axis=1).view(np.uint8)
    universe = Universe(codes, [2] * len(codes), (rows != row).view(np.uint8))
    return Criterion(universe.create_blocks(), problem.attributes)
