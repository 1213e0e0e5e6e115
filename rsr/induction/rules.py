"""Decoded rules: conditions on column names, labels and numbers, with their metrics."""

from dataclasses import dataclass
from typing import Any

from rsr.base.table import Label
from rsr.rendering.result import declare_optional_field

ORDERED_ALGORITHM = "compact"  # the algorithm whose rules form a list; those of the others vote
NEGATION_KEY = "not"
COMPARISON_OPERATORS = (">", ">=", "<", "<=")

# A value or interval, None for a missing cell, or a list of those. In a list of rules it may also be
# {"not": [values]}, or a range such as {">=": 4, "<": 10}, whose bounds are in seconds for dates and times.
Condition = Label | list[Label] | dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A rule. Its rows are those that match it and, in an ordered list, no earlier rule."""

    conditions: dict[str, Condition]
    decision: str
    support: int  # the count of its rows that have the decision
    confidence: float  # support / rows
    certain: bool  # the confidence is 1
    lift: float | None = declare_optional_field()  # confidence / the decision's class fraction; absent in format 1
    rows: int | None = declare_optional_field()  # not in format 1
    shares: dict[str, float] | None = declare_optional_field()  # in an ordered list: the class fractions of its rows
    minority: bool | None = declare_optional_field()  # another class is more frequent in its rows, so it does not vote


@dataclass(frozen=True, kw_only=True)
class HeldOutScore:
    """The held-out metrics of rules learned with the same options."""

    rows: int
    accuracy: float
    accuracy_error: float  # its standard error
    majority_accuracy: float  # of always predicting the majority class
    recall: dict[str, float | None]
    precision: dict[str, float | None]
