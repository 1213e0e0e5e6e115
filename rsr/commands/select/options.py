"""The options and help text of `select`."""

from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import (
    OUTPUT_OPTION,
    BackendKeywords,
    DecisionArguments,
    GroupKeywords,
    PathArgument,
    ReadingKeywords,
    RequireKeywords,
    SeedKeywords,
    TableArguments,
    WeightKeywords,
)


class SelectArguments(TypedDict, total=False):
    """The named parameters of `select`."""

    k: Annotated[int | None, Option(minimum=1, metavar="K")]
    """Select exactly this many columns. Default: the fewest that preserve the score."""
    output: Annotated[PathArgument | None, OUTPUT_OPTION]
    """Write the selected columns and the decision to this file; its extension selects the format. - prints CSV."""


class SelectKeywords(SeedKeywords, WeightKeywords, GroupKeywords, ReadingKeywords, BackendKeywords):
    """The `**options` of `select`."""


SELECT_COMMAND = Command(
    name="select",
    summary="Select the few columns that predict new rows.\n\n"
    "The score is measured on held-out rows. The decision may be nominal or numeric.",
    examples=("rsr select churn.csv -d churned", "rsr select houses.csv -d price -k 5 -o small.csv"),
    option_groups=(TableArguments, DecisionArguments, SelectArguments, RequireKeywords, SelectKeywords),
    help_overrides={
        "decision": "The decision column, nominal or numeric. Default: the last column.",
        "require": "Always select these columns.",
        "weight": "The column of row weights.",
    },
    hidden_options=("no_decision", "bins", "binning"),  # Parsed so that `select` can explain why it rejects them.
)
