"""Enumerate the reducts of a problem, subject to a size limit, required attributes, costs or a single row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rsr.base.arrays import BoolArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.criteria import Criterion, Problem
from rsr.roughsets.local_reducts import build_local_criterion
from rsr.roughsets.search.cost_order import iterate_reducts_by_cost
from rsr.roughsets.search.enumeration import ReductEnumerator


@dataclass(frozen=True)
class ReductQuery:
    """The constraints on the reducts to enumerate."""

    limit: int | None
    max_size: int | None
    required: AttributeIndices
    costs: Sequence[Fraction] | None  # one per attribute; reducts are then ordered by total cost
    row_index: int | None  # the row whose local reducts are enumerated


def build_query_criterion(problem: Problem, query: ReductQuery) -> Criterion:
    """Return the criterion of `query`, with the attributes that every reduct must contain already fixed.

    Raises IndiscernibleRowError if the row `query.row_index` has no local reduct.
    """
    if query.row_index is None:
        return problem.discernibility_criterion.fix_attributes(sorted({*problem.core, *query.required}))
    return build_local_criterion(problem, query.row_index).fix_attributes(query.required)


def iterate_reduct_masks(criterion: Criterion, query: ReductQuery, attribute_count: int) -> Iterator[BoolArray]:
    """Yield batches of the reducts of `criterion`, as masks over all `attribute_count` attributes.

    The caller truncates them to `query.limit`. Empty batches let it check the deadline.
    """
    fixed_count = attribute_count - len(criterion.candidates)
    max_added_count = None if query.max_size is None else query.max_size - fixed_count
    if max_added_count is not None and max_added_count < 0:
        return
    if query.costs is None or criterion.is_met(criterion.initial_granulation):
        batches = ReductEnumerator(criterion).iterate_reducts(max_added_count)
    else:
        candidate_costs = [query.costs[candidate] for candidate in criterion.candidates]
        # One reduct beyond the limit shows that the list is incomplete.
        search_limit = None if query.limit is None else query.limit + 1
        batches = iterate_reducts_by_cost(criterion, candidate_costs, max_added_count, search_limit)
    for candidate_masks in batches:
        masks = np.ones((len(candidate_masks), attribute_count), bool)
        masks[:, criterion.candidates] = candidate_masks
        yield masks
