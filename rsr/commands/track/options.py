"""The options and help text of `track`."""

from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import (
    COLUMNS_OPTION,
    METHOD_OPTION,
    PATH_ARGUMENT,
    DecisionArguments,
    FileKeywords,
    MethodKeywords,
    PathArgument,
    ReadingKeywords,
    RelationKeywords,
    SeedKeywords,
    TableArguments,
    TimeLimitKeywords,
)
from rsr.base.options import ColumnSelectors, CutsOption

_TABLE_OPTION = Option(metavar="TABLE", is_path=True)


class StateArguments(TypedDict, total=False):
    """The first argument of each `track` command."""

    state: Annotated[PathArgument, PATH_ARGUMENT]
    """The path of the state file."""


class InitArguments(TypedDict, total=False):
    """The named parameters of `Tracker.init`."""

    method: Annotated[str, METHOD_OPTION]
    """A method that finds a reduct, information or neighbourhood. Default: minimum."""


class InitKeywords(SeedKeywords, ReadingKeywords, MethodKeywords):
    """The `**options` of `Tracker.init`."""


class ChangeArguments(TypedDict, total=False):
    """The alternatives of `track update`. Each has the name of a `Tracker` method."""

    add_rows: Annotated[PathArgument, _TABLE_OPTION]
    """Append these rows, which must have the same columns."""
    remove_rows: Annotated[PathArgument, _TABLE_OPTION]
    """For each of these rows, remove the earliest equal row."""
    add_columns: Annotated[PathArgument, _TABLE_OPTION]
    """Append these columns, which must have one row per tracked row, in order."""
    remove_columns: Annotated[ColumnSelectors, COLUMNS_OPTION]
    """Remove these columns: comma-separated names or positions."""


class AddColumnsArguments(TypedDict, total=False):
    """The named parameters of `Tracker.add_columns`."""

    nominal: Annotated[ColumnSelectors, COLUMNS_OPTION]
    """Parse these added columns as nominal."""
    cuts: Annotated[CutsOption, Option(metavar="COL=A,B", is_repeatable=True)]
    """Explicit cuts for an added column."""


INIT_COMMAND = Command(
    name="init",
    summary="Reduce TABLE, and store it in the new file STATE.",
    examples=("rsr track init loans.rsr loans.csv -d approved",),
    option_groups=(
        StateArguments,
        TableArguments,
        DecisionArguments,
        InitArguments,
        TimeLimitKeywords,
        SeedKeywords,
        ReadingKeywords,
        RelationKeywords,
    ),
)
UPDATE_COMMAND = Command(
    name="update",
    summary="Change the tracked table, and repair its reduct if necessary.",
    examples=("rsr track update loans.rsr --add-rows loans-new.csv",),
    option_groups=(StateArguments, ChangeArguments, AddColumnsArguments, FileKeywords),
)
SHOW_COMMAND = Command(
    name="show",
    summary="Show the current reduct of the tracked table.",
    examples=("rsr track show loans.rsr --json",),
    option_groups=(StateArguments,),
)
TRACK_COMMAND = Command(
    name="track",
    summary="Maintain the reduct of a changing table.",
    examples=("rsr track init loans.rsr loans.csv", *UPDATE_COMMAND.examples),
)
