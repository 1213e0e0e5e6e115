"""The options and help text of `describe`."""

from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import (
    COLUMNS_OPTION,
    DecisionArguments,
    ReadingKeywords,
    RelationKeywords,
    TableArguments,
    WeightKeywords,
)
from rsr.base.options import ColumnSelectors


class DescribeArguments(TypedDict, total=False):
    """The named parameters of `describe`."""

    attributes: Annotated[ColumnSelectors | None, COLUMNS_OPTION]
    """Approximate the classes with only these columns."""
    rows: Annotated[bool, Option()]
    """List the rows of each approximation."""
    matrix: Annotated[bool, Option()]
    """For a small table, list the columns that distinguish each pair of rows."""


class DescribeKeywords(WeightKeywords, ReadingKeywords, RelationKeywords):
    """The `**options` of `describe`."""


DESCRIBE_COMMAND = Command(
    name="describe",
    summary="Show how a table was parsed, and where it is inconsistent.",
    examples=("rsr describe loans.csv --attributes income,history",),
    option_groups=(TableArguments, DecisionArguments, DescribeArguments, DescribeKeywords),
)
