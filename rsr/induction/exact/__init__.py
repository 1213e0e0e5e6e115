"""Induction of unordered if-then rules on a table's codes: one module per algorithm, plus shared helpers."""

from typing import NamedTuple

from rsr.base.arrays import IntArray

type Conditions = dict[int, frozenset[int]]  # Maps an attribute index to its allowed codes.


class EncodedRule(NamedTuple):
    """A rule on attribute indices and codes, without metrics."""

    conditions: Conditions
    decision: int
    matched_rows: IntArray
    is_minority: bool = False  # Whether another class is more frequent in the rows that the rule describes.
