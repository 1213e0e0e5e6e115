"""The options and help text of `compare`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import (
    OUTPUT_OPTION,
    PATH_ARGUMENT,
    DecisionArguments,
    GroupKeywords,
    MethodKeywords,
    PathArgument,
    ReadingKeywords,
    SearchKeywords,
)


class CompareArguments(TypedDict, total=False):
    """The named parameters of `compare`."""

    table: Annotated[object, replace(PATH_ARGUMENT, metavar="TABLE...", is_repeatable=True)]
    """A path, a DataFrame or a result of `read_table`; or a list of those."""
    methods: Annotated[str | Sequence[str] | None, Option(metavar="A,B", is_repeatable=True)]
    """The methods to run. Default: all that apply to the table, and with cv also select."""
    cv: Annotated[int | None, Option(minimum=2, metavar="K")]
    """Also cross-validate each method with this many folds."""
    output: Annotated[PathArgument | None, OUTPUT_OPTION]
    """Write one row per table, method and fold to this file; its extension selects the format. - prints CSV."""


class CompareKeywords(SearchKeywords, GroupKeywords, ReadingKeywords, MethodKeywords):
    """The `**options` of `compare`."""


COMPARE_COMMAND = Command(
    name="compare",
    summary="Run several methods and compare their results.",
    examples=(
        "rsr compare loans.csv --methods minimum,entropy,daar --cv 5",
        "rsr compare loans.csv churn.csv --cv 5 -o folds.csv",
    ),
    option_groups=(CompareArguments, DecisionArguments, CompareKeywords),
    help_overrides={"time_limit": "The time limit for each method, in seconds. Default: 30."},
)
