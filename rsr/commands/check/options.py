"""The options and help text of `check`."""

from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import (
    COLUMNS_OPTION,
    BackendKeywords,
    BatchArguments,
    DecisionArguments,
    ReadingKeywords,
    RelationArguments,
    RelationKeywords,
    TableArguments,
    WeightKeywords,
)
from rsr.base.options import ColumnSelectors


class CheckArguments(TypedDict, total=False):
    """The named parameters of `check`."""

    reduct: Annotated[ColumnSelectors | None, COLUMNS_OPTION]
    """Test whether these columns preserve the full dependency.
    A numeric decision is binned only if bins, binning or cuts is given."""
    result: Annotated[object, Option(metavar="FILE", is_path=True)]
    """Compare the table with the training table of this saved result of reduce, select or rules."""
    tolerance: Annotated[float | None, Option(minimum=0, maximum=1, metavar="T")]
    """The drift allowed in a batch, from 0 (none) to 1. Default: 0.5, which allows the loss of half of the
    association between the columns and the decision."""
    min_dependency: Annotated[float | None, Option(minimum=0, maximum=1)]
    """Require at least this dependency of the columns."""
    minimal: Annotated[bool, Option()]
    """Also require that no column is redundant."""


class CheckKeywords(ReadingKeywords, RelationKeywords, WeightKeywords, BackendKeywords):
    """The `**options` of `check`."""


CHECK_COMMAND = Command(
    name="check",
    summary="Check a new batch or a set of columns; exit 1 on failure.",
    examples=(
        "rsr check today.csv --result reduct.json",
        "rsr check loans.csv --reduct income,history --min-dependency 0.98",
    ),
    option_groups=(TableArguments, DecisionArguments, CheckArguments, BatchArguments, RelationArguments, CheckKeywords),
    help_overrides={"may_change": "Allow these columns to be constant or out of range in a batch."},
)
