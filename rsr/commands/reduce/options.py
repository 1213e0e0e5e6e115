"""The options and help text of `reduce`."""

from dataclasses import replace
from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import (
    METHOD_OPTION,
    OUTPUT_OPTION,
    BackendKeywords,
    DecisionArguments,
    MethodKeywords,
    PathArgument,
    ReadingKeywords,
    SearchKeywords,
    TableArguments,
)
from rsr.roughsets.methods import METHODS


class ReduceArguments(TypedDict, total=False):
    """The named parameters of `reduce`."""

    method: Annotated[str, replace(METHOD_OPTION, choices=tuple(METHODS))]
    """The search method. The default, minimum, finds the smallest reduct."""
    output: Annotated[PathArgument | None, OUTPUT_OPTION]
    """Write the reduct's columns and the decision to this file; its extension selects the format. - prints CSV."""
    explain: Annotated[bool, Option()]
    """Show why each column is needed, its substitutes, and the proof that no smaller reduct exists."""


class ReduceKeywords(SearchKeywords, ReadingKeywords, MethodKeywords, BackendKeywords):
    """The `**options` of `reduce`."""


REDUCE_COMMAND = Command(
    name="reduce",
    summary="Find the fewest columns that preserve the decision.\n\n"
    "By default the reduct is a proven minimum, or comes with a proven lower bound.",
    examples=("rsr reduce loans.csv -d approved", "rsr reduce loans.csv --epsilon 0.02 -o small.csv --json"),
    option_groups=(TableArguments, DecisionArguments, ReduceArguments, ReduceKeywords),
    help_overrides={
        "time_limit": "Return the best verified result within this many seconds, or fail. "
        "minimum uses the time for its proof."
    },
)
