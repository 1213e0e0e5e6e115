"""The options and help text of `rules`."""

from dataclasses import replace
from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import (
    METHOD_OPTION,
    OUTPUT_OPTION,
    DecisionArguments,
    GroupKeywords,
    PathArgument,
    ReadingKeywords,
    SearchKeywords,
    TableArguments,
    UncertaintyKeywords,
)
from rsr.base.options import RULE_ALGORITHMS


class RulesArguments(TypedDict, total=False):
    """The named parameters of `rules`."""

    max_rules: Annotated[int | None, Option(minimum=1)]
    """The maximum number of rules, including the default rule. Default: 60."""
    min_support: Annotated[int | None, Option(minimum=1)]
    """The minimum number of rows that each rule must classify correctly."""
    output: Annotated[PathArgument | None, replace(OUTPUT_OPTION, metavar="RULES")]
    """Save the rules as .json, for predict; as .sql, one CASE expression; or as .csv."""
    algorithm: Annotated[str | None, Option(choices=RULE_ALGORITHMS)]
    """compact (default): a short list that generalizes to new rows. reduct, lem2: exact rules for this table.
    uncertain: for rows with certainty factors."""
    method: Annotated[str | None, METHOD_OPTION]
    """The method that finds the reduct; implies --algorithm reduct. Default: minimum."""


class RulesKeywords(GroupKeywords, SearchKeywords, ReadingKeywords, UncertaintyKeywords):
    """The `**options` of `rules`."""


RULES_COMMAND = Command(
    name="rules",
    summary="Learn a few if-then rules that generalize to new rows.",
    examples=(
        "rsr rules churn.csv -o rules.json --report rules.html",
        "rsr rules churn.csv --max-rules 5 -o rules.sql",
    ),
    option_groups=(TableArguments, DecisionArguments, RulesArguments, RulesKeywords),
    help_overrides={
        "weight": "The column of row weights.",
        "time_limit": "Fail if rule induction takes more than this many seconds.",
    },
)
