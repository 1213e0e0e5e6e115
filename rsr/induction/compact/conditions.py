"""Rule conditions on the codes of a table."""

from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray, IntArray

EXTRA_LABEL_LENGTH = 0.5  # Length penalty per label after the first: each one is another chance to overfit.


class RangeCondition(NamedTuple):
    """Matches the numeric codes from `first` to `last` inclusive. A missing cell never matches."""

    attribute: int
    first: int
    last: int

    def match_codes(self, codes: IntArray) -> BoolArray:
        return (codes >= self.first) & (codes <= self.last)

    @property
    def length(self) -> float:
        return 1


class LabelSetCondition(NamedTuple):
    """Matches the `codes` or, if `negated`, all other codes."""

    attribute: int
    codes: frozenset[int]
    negated: bool

    def match_codes(self, codes: IntArray) -> BoolArray:
        is_listed = np.zeros(len(codes), bool)
        for code in self.codes:
            is_listed |= codes == code
        return ~is_listed if self.negated else is_listed

    @property
    def length(self) -> float:
        return 1 + EXTRA_LABEL_LENGTH * (len(self.codes) - 1)


type EncodedCondition = RangeCondition | LabelSetCondition
type Premise = tuple[EncodedCondition, ...]  # A conjunction. Ranges are one-sided, so each bound is revised separately.


def remove_condition(premise: Premise, removed: EncodedCondition | None) -> Premise:
    return tuple(condition for condition in premise if condition != removed)
