"""The options and help text of `apply`."""

from dataclasses import replace
from typing import Annotated, TypedDict

from rsr.base.declarations import Command, Option
from rsr.base.keywords import OUTPUT_OPTION, PATH_ARGUMENT, BatchArguments, FileKeywords, PathArgument, TableArguments


class ApplyArguments(TypedDict, total=False):
    """The named parameters of `apply`."""

    result: Annotated[object, PATH_ARGUMENT]
    """A result of `rsr.reduce`, `rsr.select` or `rsr.rules`, or its JSON file."""
    output: Annotated[PathArgument, replace(OUTPUT_OPTION, is_required=True)]
    """The output file; its extension selects the format. - prints CSV."""
    binned: Annotated[bool, Option()]
    """Write the saved bins instead of the original values."""


APPLY_COMMAND = Command(
    name="apply",
    summary="Extract the columns of a saved result from another table.",
    examples=("rsr reduce loans.csv --json > reduct.json", "rsr apply reduct.json loans-new.csv -o small.csv"),
    option_groups=(ApplyArguments, TableArguments, BatchArguments, FileKeywords),
)
