"""The options and help text of `core`."""

from rsr.base.declarations import Command
from rsr.base.keywords import (
    BackendKeywords,
    DecisionArguments,
    ReadingKeywords,
    RelationArguments,
    RelationKeywords,
    TableArguments,
    WeightKeywords,
)


class CoreKeywords(WeightKeywords, ReadingKeywords, RelationKeywords, BackendKeywords):
    """The `**options` of `core`."""


CORE_COMMAND = Command(
    name="core",
    summary="Find the columns that every reduct contains.",
    examples=("rsr core loans.csv -d approved",),
    option_groups=(TableArguments, DecisionArguments, RelationArguments, CoreKeywords),
)
