"""Enumerate reducts by ascending cost, one cost range at a time, so that the cheapest are available early."""

import math
from collections.abc import Generator, Iterator, Sequence
from fractions import Fraction

import numpy as np

from rsr.base.arrays import BoolArray
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.search.enumeration import ReductEnumerator
from rsr.roughsets.search.integer_costs import IntegerCosts

_INITIAL_GROWTH_RATE = Fraction(1, 8)  # Relative increase of the upper cost bound from one range to the next.
_MAX_SURPLUS_REDUCTS = 10_000  # Reducts that a range may buffer beyond the requested count.


def iterate_reducts_by_cost(
    criterion: Criterion, costs: Sequence[Fraction], max_size: int | None, limit: int | None
) -> Iterator[BoolArray]:
    """Yield batches of reducts as candidate masks, by cost and then size: at least the `limit` cheapest, if they exist.

    `costs` has one entry per candidate. Empty batches let the caller check the deadline.
    """
    enumerator = _CostRangeEnumerator(criterion, costs, max_size)
    cost_limit = sum(costs, Fraction(1))  # Exceeds the cost of every set.
    lower = Fraction(0)
    # `max_size` prunes the search by itself, so a single range suffices.
    upper = min(filter(None, costs), default=cost_limit) if max_size is None else cost_limit
    growth_rate = _INITIAL_GROWTH_RATE
    yielded_count = 0
    while lower < cost_limit and (limit is None or yielded_count < limit):
        reducts = yield from enumerator.collect_range(lower, upper, None if limit is None else limit - yielded_count)
        yield reducts
        # Each range repeats the work of the previous ones, so it should at least double the reduct count.
        if len(reducts) < yielded_count:
            growth_rate *= 2
        yielded_count += len(reducts)
        lower = upper
        upper = enumerator.round_up_cost(upper * (1 + growth_rate))


class _CostRangeEnumerator:
    def __init__(self, criterion: Criterion, costs: Sequence[Fraction], max_size: int | None) -> None:
        self._enumerator = ReductEnumerator(criterion)
        self._max_size = max_size
        self._integer_costs = IntegerCosts.create_scaled(costs, upper_bound=sum(costs, Fraction(0)))
        self._empty_batch = np.zeros((0, len(costs)), bool)
        # The integer costs guide the search and may be rounded down. Sorting uses these exact numerators.
        self._denominator = math.lcm(*(cost.denominator for cost in costs))
        numerators = [int(cost * self._denominator) for cost in costs]
        self._numerators = np.array(numerators, np.int64 if sum(numerators) < 1 << 62 else object)

    def round_up_cost(self, cost: Fraction) -> Fraction:
        return math.ceil(cost / self._integer_costs.unit) * self._integer_costs.unit

    def collect_range(
        self, lower: Fraction, upper: Fraction, limit: int | None
    ) -> Generator[BoolArray, None, BoolArray]:
        """Return the sorted reducts with `lower <= cost < upper`, or at least the `limit` cheapest of them."""
        ties = self._empty_batch  # Reducts that cost exactly `upper`, after it has been lowered.
        while True:
            batches = [ties]
            reduct_count = 0
            for reducts in self._iterate_below(upper):
                batches.append(reducts[self._has_min_cost(reducts, lower) & ~self._has_min_cost(reducts, upper)])
                reduct_count += len(batches[-1])
                yield self._empty_batch
                if limit is not None and reduct_count > limit + _MAX_SURPLUS_REDUCTS:
                    break
            else:
                return self._sort_reducts(np.concatenate(batches))
            # The range has too many reducts. Restart below the cost of the `limit`-th cheapest so far.
            cheapest = self._sort_reducts(np.concatenate(batches))[:limit]
            upper = Fraction(int(cheapest[-1] @ self._numerators), self._denominator)
            ties = cheapest[self._has_min_cost(cheapest, upper)]

    def _iterate_below(self, upper: Fraction) -> Iterator[BoolArray]:
        """Return batches that contain every reduct cheaper than `upper`, and possibly others."""
        if self._max_size is not None:
            return self._enumerator.iterate_reducts(self._max_size)
        costs = self._integer_costs
        unit_count = math.ceil(upper / costs.unit)
        max_cost = min(unit_count * costs.scale - 1, int(costs.values.sum()))
        return self._enumerator.iterate_reducts(max_cost, costs.values) if unit_count else iter(())

    def _has_min_cost(self, reducts: BoolArray, min_cost: Fraction) -> BoolArray:
        return np.asarray(reducts @ self._numerators >= math.ceil(min_cost * self._denominator), bool)

    def _sort_reducts(self, reducts: BoolArray) -> BoolArray:
        """Return `reducts` sorted by cost, then size, then column order."""
        by_size = reducts[np.lexsort([*np.packbits(~reducts, axis=1).T[::-1], reducts.sum(axis=1)])]
        by_cost: BoolArray = by_size[np.argsort(by_size @ self._numerators, kind="stable")]
        return by_cost
