"""The full pass: repair the reduct if necessary, and rewrite the state from all rows.

It recomputes every metric of the summary except `lower_bound`, which the caller resets when its proof becomes invalid.
The repaired set is a reduct because:
- it is extended until it resolves every conflict that all attributes resolve, so it is a superreduct;
- a superreduct contains the core, so only its other attributes can be redundant, and those are pruned.
A previous reduct that is still valid has no conflict and no redundant attribute, so it is unchanged.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from rsr.base import progress
from rsr.base.arrays import IntArray
from rsr.base.options import MethodParameters
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.roughsets import measures
from rsr.roughsets.chance_dependency import estimate_chance_dependency
from rsr.roughsets.criteria import Criterion, Problem
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.engine.neighbourhoods import Neighbourhoods
from rsr.roughsets.methods import Method
from rsr.roughsets.relations import create_problem
from rsr.roughsets.search.greedy import prune_attributes, select_forward
from rsr.tracking.ingestion import mark_drop_exempt_columns
from rsr.tracking.records import Records, decode_records, unpack_records
from rsr.tracking.state_file import StateFile
from rsr.tracking.summary import StateSummary, WitnessPairs
from rsr.tracking.verification import count_reduct_blocks, is_verified_reduct
from rsr.tracking.witnesses import find_core_witnesses, find_reduct_witnesses

_MAX_REPORTED_CONFLICTS = 5


def run_full_pass(state: StateFile, records: Records, previous_attributes: list[str] | None = None) -> IntArray:
    """Replace the rows of `state` with `records`. Return some index pairs that the previous reduct fails to discern.

    If only the columns have changed, `previous_attributes` has the attribute names before the change.
    """
    summary = state.summary
    if not len(records):
        _reset_summary(summary)
        state.rewrite_records(records)
        return np.empty((0, 2), np.intp)
    table = decode_records(summary.columns, records)
    problem = _build_problem(summary, table)
    known_witnesses: WitnessPairs = {}
    # Without a decision the classes are the distinct rows, which change with the columns.
    can_reuse_relation = summary.has_neighbours and table.decision is not None
    granulation = problem.initial_granulation
    if previous_attributes is not None and can_reuse_relation and isinstance(granulation, Neighbourhoods):
        full_granulation = _update_neighbourhoods(state, granulation, previous_attributes)
        problem = replace(problem, known_full_granulation=full_granulation)
        known_witnesses = summary.witnesses
    conflicts = _repair_reduct(summary, problem, known_witnesses)

    progress.report_progress("Writing the state")
    state.rewrite_records(records)
    if isinstance(problem.full_granulation, Neighbourhoods):
        state.write_neighbours(problem.full_granulation.rows, problem.full_granulation.witnesses)
    if summary.relation == "partition":
        state.build_indexes(table)
    # Two neighbours can be each other's witness.
    distinct_pairs = dict.fromkeys(map(tuple, np.sort(conflicts, axis=1).tolist()))
    return np.array(list(distinct_pairs), np.intp).reshape(-1, 2)


def upgrade_summary(state: StateFile) -> list[str]:
    """Recompute in memory the values that a format 1 summary lacks, from all rows of `state`. Return notes."""
    summary = state.summary
    if not summary.row_count:
        _reset_summary(summary)
        return []
    _, records = state.read_live_records()
    column_cells = unpack_records(records)
    mark_drop_exempt_columns(summary, summary.columns, column_cells)
    table = decode_records(summary.columns, records)
    if summary.relation == "partition":
        _verify_by_recount(summary, table)
        return []
    stored_result = summary.reduct, summary.core, summary.boundary_row_count
    # Format 1 treated the missing cells of added rows as values, so its metrics and lower bound can be wrong.
    if summary.relation == "tolerance" and any(
        column.has_missing_or_wildcard(cells) for column, cells in zip(summary.columns, column_cells, strict=True)
    ):
        summary.lower_bound = 0
    _repair_reduct(summary, _build_problem(summary, table), known_witnesses={})
    if (summary.reduct, summary.core, summary.boundary_row_count) == stored_result:
        return []
    return ["An earlier rsr version stored an incorrect result. It was recomputed, and is saved with an update."]


def _reset_summary(summary: StateSummary) -> None:
    """Set `summary` to the metrics of a table without rows."""
    summary.row_count = 0
    summary.boundary_row_count = 0
    summary.core = []
    summary.reduct = []
    summary.lower_bound = 0
    summary.positive_region_losses = {}
    summary.witnesses = {}
    summary.recount = None
    summary.is_reduct = True


def _build_problem(summary: StateSummary, table: DecisionTable) -> Problem:
    parameters = MethodParameters(**summary.parameters)
    return create_problem(table, summary.method.relation, summary.options["missing"], parameters)


def _update_neighbourhoods(state: StateFile, initial: Neighbourhoods, previous_attributes: list[str]) -> Neighbourhoods:
    """Return the relation on all attributes, updated from the stored one on `previous_attributes` (Huang et al.)."""
    retained_attributes = state.summary.get_attribute_indices(previous_attributes)
    stored = Neighbourhoods(initial.space, retained_attributes, *state.read_neighbours())
    if len(retained_attributes) < len(previous_attributes):
        # `stored` already lacks the removed attributes, but its positive region must be searched again.
        return stored.remove_attributes(())
    all_attributes = range(len(initial.space.tolerances))
    return stored.add_attributes([attribute for attribute in all_attributes if attribute not in retained_attributes])


def _repair_reduct(summary: StateSummary, problem: Problem, known_witnesses: WitnessPairs) -> IntArray:
    """Update the reduct and metrics in `summary` for `problem`. Return some conflicts of the previous reduct."""
    method = summary.method
    names = problem.attribute_names
    criterion: Criterion = (
        problem.build_distinct_rows_criterion() if method.preserves_distinct_rows else problem.discernibility_criterion
    )
    superreduct = summary.get_attribute_indices(summary.reduct)
    conflicts = criterion.initial_granulation.add_attributes(superreduct).find_conflicts(_MAX_REPORTED_CONFLICTS).pairs
    if len(conflicts):
        steps = select_forward(_build_ranking_criterion(problem, criterion, method).fix_attributes(superreduct))
        superreduct = tuple(sorted([*superreduct, *(step.attribute for step in steps)]))

    if isinstance(problem.full_granulation, Neighbourhoods):
        summary.witnesses = find_core_witnesses(problem.full_granulation, superreduct, names, known_witnesses)
        core = summary.get_attribute_indices(list(summary.witnesses))
    else:
        core = problem.core
    residual_criterion = criterion.fix_attributes(core)
    non_core: AttributeIndices = tuple(attribute for attribute in superreduct if attribute not in core)
    if non_core:
        non_core = prune_attributes(residual_criterion, non_core)
    reduct = tuple(sorted([*core, *non_core]))

    summary.row_count = problem.total_weight
    summary.boundary_row_count = int(problem.full_granulation.boundary_weight)
    summary.core = [names[attribute] for attribute in core]
    summary.reduct = [names[attribute] for attribute in reduct]
    summary.preserves = "distinct-rows" if method.preserves_distinct_rows else problem.region_name
    if problem.is_partition:
        summary.positive_region_losses = {
            names[attribute]: int(problem.core_losses.get(attribute, 0)) for attribute in reduct
        }
        summary.witnesses = find_reduct_witnesses(
            cast(Criterion[Blocks], criterion), reduct, names, problem.table.codes
        )
        _verify_by_recount(summary, problem.table)
    else:
        summary.recount = None
        summary.shuffled_dependency = estimate_chance_dependency(
            problem.table, reduct, problem.relation, summary.options["missing"], MethodParameters(**summary.parameters)
        )
        is_sufficient = residual_criterion.accepts_attributes(non_core)
        summary.is_reduct = is_sufficient and not residual_criterion.find_redundant_attributes(non_core)
    return conflicts


def _build_ranking_criterion(problem: Problem, default_criterion: Criterion, method: Method) -> Criterion:
    """Return the criterion with the measure by which `method` ranks candidates, or `default_criterion` without one."""
    if method.repair_measure_name is None or not problem.is_partition:
        return default_criterion
    return problem.build_region_criterion().replace_measure(getattr(measures, method.repair_measure_name))


def _verify_by_recount(summary: StateSummary, table: DecisionTable) -> None:
    """Set `summary.recount` and `summary.is_reduct` from a group-by on all rows of `table`."""
    block_counts = count_reduct_blocks(summary, table)
    summary.recount = block_counts.recount
    summary.is_reduct = is_verified_reduct(summary, block_counts)
