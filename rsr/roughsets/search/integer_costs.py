"""Attribute costs scaled to integers, which the exact search can add and compare without rounding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rsr.base.arrays import IntArray

_MAX_TOTAL = 1 << 62  # Keeps sums of integer costs within int64.


def compute_total_cost(costs: Sequence[Fraction], attributes: Sequence[int]) -> Fraction:
    return sum((costs[attribute] for attribute in attributes), Fraction(0))


@dataclass(frozen=True, eq=False)
class IntegerCosts:
    """A positive integer per attribute: `cost // unit * scale + 1`.

    `scale` exceeds the attribute count, so totals order sets by cost and then by size. Costs are rounded down to
    multiples of `unit`, so a lower bound on the integer total is also a lower bound on the real cost.
    """

    values: IntArray  # One per attribute of the table.
    scale: int
    unit: Fraction

    @classmethod
    def create_uniform(cls, attribute_count: int) -> IntegerCosts:
        """Return a cost of 1 for every attribute."""
        return cls(np.ones(attribute_count, np.int64), 1, Fraction(1))

    @classmethod
    def create_scaled(cls, costs: Sequence[Fraction], upper_bound: Fraction) -> IntegerCosts:
        """Return `costs` as integers. `upper_bound` is the cost of a sufficient set, so higher costs can be capped.

        >>> scaled = IntegerCosts.create_scaled([Fraction("0.2"), Fraction("0.1"), Fraction(10**300)], Fraction("0.2"))
        >>> scaled.values.tolist(), scaled.unit
        ([9, 5, 21], Fraction(1, 10))
        """
        scale = len(costs) + 1
        unit = Fraction(1, math.lcm(*(cost.denominator for cost in costs if cost <= upper_bound)))
        # Refine the unit, so that a cost just above `upper_bound` is not rounded down to it.
        unit = Fraction(1, math.lcm(*(cost.denominator for cost in costs if cost < upper_bound + unit)))
        capped_costs = [min(cost, 2 * upper_bound + unit) for cost in costs]
        min_unit = sum(capped_costs, Fraction(0)) * scale / _MAX_TOTAL
        unit = max(unit, min_unit)
        return cls(np.array([cost // unit * scale + 1 for cost in capped_costs], np.int64), scale, unit)

    def compute_total(self, attributes: Sequence[int]) -> int:
        return int(self.values[list(attributes)].sum())

    def is_lower_bound(self, costs: Sequence[Fraction] | None) -> bool:
        """Return whether `compute_min_cost` is valid for the real `costs` (None: every attribute costs 1)."""
        unit_counts, remainders = np.divmod(self.values, self.scale)
        if self.values.min(initial=1) < 1 or remainders.sum() >= self.scale:
            return False
        if costs is None:
            return int(unit_counts.max(initial=0)) * self.unit <= 1
        return all(count * self.unit <= cost for count, cost in zip(unit_counts.tolist(), costs, strict=True))

    def compute_min_cost(self, total: int) -> Fraction:
        """Return a lower bound on the real cost of a set whose integer total is at least `total`."""
        return total // self.scale * self.unit
