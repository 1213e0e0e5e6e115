"""The options and help text of `predict`."""

from typing import Annotated, TypedDict

from rsr.base.declarations import Command
from rsr.base.keywords import OUTPUT_OPTION, PATH_ARGUMENT, BatchArguments, FileKeywords, PathArgument, TableArguments


class PredictArguments(TypedDict, total=False):
    """The named parameters of `predict`."""

    rules: Annotated[object, PATH_ARGUMENT]
    """A result of `rsr.rules`, or its JSON file."""
    output: Annotated[PathArgument | None, OUTPUT_OPTION]
    """Write the table to this file, with each row's prediction, probability and rule."""


PREDICT_COMMAND = Command(
    name="predict",
    summary="Classify new rows with saved rules.\n\n"
    "Each row gets a class, its probability and the matching rule. "
    "If the table contains the decision, the predictions are scored.",
    examples=("rsr predict rules.json loans-new.csv -o decided.csv",),
    option_groups=(PredictArguments, TableArguments, BatchArguments, FileKeywords),
)
