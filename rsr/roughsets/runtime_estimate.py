"""Runtime estimates for the relations that compare pairs of rows, whose cost is superlinear in the row count."""

import math

import numpy as np

from rsr.base import progress
from rsr.base.table import WILDCARD, DecisionTable
from rsr.roughsets.criteria import Problem
lazy from rsr.roughsets.engine.cover import MAX_ENTRIES_PER_ROW

_MIN_ANNOUNCED_SECONDS = 10
_ROW_EXPONENT = 1.5  # The searches skip most pairs, so the runtime is less than quadratic in the row count.
_SAMPLE_ROWS = 5000  # The fraction of missing cells is estimated from this many rows.


def announce_slow_runtime(problem: Problem) -> None:
    """Emit a note if the estimated runtime of `problem` is at least `_MIN_ANNOUNCED_SECONDS`."""
    seconds = _estimate_seconds(problem)
    if seconds < _MIN_ANNOUNCED_SECONDS:
        return
    cause = "With so many missing cells, --missing any" if problem.relation == "tolerance" else f"-m {problem.relation}"
    if seconds < 90:
        duration = f"{round(seconds, -1):.0f} seconds"
    else:
        duration = f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.0f} hours"
    progress.emit_notice(
        f"{cause} compares rows pair by pair. On {problem.table.row_count:,} rows that may take about {duration}, "
        "or much less if a few columns determine the decision. Use fewer rows or columns to reduce the runtime."
    )


def _estimate_seconds(problem: Problem) -> float:
    """Return the runtime fitted to timings of noisy tables on one CPU core, or 0 if it is linear in the row count."""
    if problem.is_partition or (problem.relation == "tolerance" and _fits_tolerance_cover(problem.table)):
        return 0
    row_count = problem.table.row_count
    column_count = len(problem.attribute_names)
    if problem.relation == "fuzzy":
        return float(6 * (row_count / 200_000) ** _ROW_EXPONENT * max(column_count / 20, 1))
    return float(3 * (row_count / 50_000) ** _ROW_EXPONENT * column_count / 10 * math.sqrt(min(column_count, 40) / 10))


def _fits_tolerance_cover(table: DecisionTable) -> bool:
    """Return whether refining by typical columns until each row has a block stays within `MAX_ENTRIES_PER_ROW`."""
    log_growth_factors = []
    for attribute, codes in zip(table.attributes, table.codes[:, :: 1 + table.row_count // _SAMPLE_ROWS], strict=True):
        wildcard_codes = [code for code in map(attribute.get_token_code, (None, WILDCARD)) if code is not None]
        wildcard_fraction = sum(float((codes == code).mean()) for code in wildcard_codes)
        value_count = max(attribute.value_count - len(wildcard_codes), 2)
        refinement_count = math.log(table.row_count, value_count)
        log_growth_factors.append(refinement_count * math.log(1 + wildcard_fraction * (value_count - 1)))
    return float(np.median(log_growth_factors)) < math.log(MAX_ENTRIES_PER_ROW)
