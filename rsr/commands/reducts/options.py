"""The options and help text of `reducts`."""

from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import ConstraintKeywords, DecisionArguments, ReadingKeywords, TableArguments, WeightKeywords


class ReductsArguments(TypedDict, total=False):
    """The named parameters of `reducts`."""

    count: Annotated[bool, Option()]
    """Count the reducts without listing them."""


class ReductsKeywords(ConstraintKeywords, WeightKeywords, ReadingKeywords, total=False):
    """The `**options` of `reducts` and `iter_reducts`."""

    limit: Annotated[int | None, Option(minimum=1)]
    """Stop after this many reducts."""
    max_size: Annotated[int | None, Option(minimum=0, metavar="K")]
    """List only reducts with at most this many columns."""
    row: Annotated[int | None, Option(minimum=1)]
    """List the minimal sets of columns that determine the decision of this row (1-based)."""


REDUCTS_COMMAND = Command(
    name="reducts",
    summary="List every reduct and the frequency of each column.",
    examples=(
        "rsr reducts loans.csv --max-size 4",
        "rsr reducts loans.csv --no-decision --count",
        "rsr reducts loans.csv --cost costs.csv --limit 5",
    ),
    option_groups=(TableArguments, DecisionArguments, ReductsArguments, ReductsKeywords),
    help_overrides={
        "cost": "A CSV file of column names and costs. Lists the reducts in ascending order of total cost.",
        "time_limit": "Stop after this many seconds, reading included; the command then exits with status 4.",
    },
)
