"""The `rsr.compare` function."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, overload

from rsr.base.database_urls import redact_database_url
from rsr.base.documentation import expand_options
from rsr.base.errors import UsageError, import_extra
from rsr.base.options import ColumnSelectors, MethodParameters, ReadOptions, format_flag
from rsr.base.stopwatch import Stopwatch
from rsr.commands.common import validate_table_output
from rsr.commands.compare.options import COMPARE_COMMAND, CompareKeywords
from rsr.commands.compare.result import Comparison, Comparisons, build_fold_table
from rsr.commands.compare.trials import SELECT_METHOD, compare_methods, get_incompatibility_reason
from rsr.io.atomic import PathLike
from rsr.io.read import read_raw_table
from rsr.pipeline.loading import get_input_path, load_dataset, parse_options
from rsr.preprocessing.dataset import Dataset
from rsr.roughsets.methods import METHODS, get_method
lazy from rsr.commands.compare.cross_validation import cross_validate
lazy from rsr.pipeline.writing import write_table

_SHARED_PARAMETERS = {"time_limit", "seed", "group", "weight"}


@overload
def compare(  # type: ignore[overload-overlap]
    table: list[str] | list[Path] | list[Dataset],
    decision: ColumnSelectors | None = ...,
    methods: str | Sequence[str] | None = ...,
    *,
    cv: int | None = ...,
    output: PathLike | None = ...,
    **options: Unpack[CompareKeywords],
) -> Comparisons: ...
@overload
def compare(
    table: object,
    decision: ColumnSelectors | None = ...,
    methods: str | Sequence[str] | None = ...,
    *,
    cv: int | None = ...,
    output: PathLike | None = ...,
    **options: Unpack[CompareKeywords],
) -> Comparison: ...
@expand_options(COMPARE_COMMAND)
def compare(
    table: Any,
    decision: ColumnSelectors | None = None,
    methods: str | Sequence[str] | None = None,
    *,
    cv: int | None = None,
    output: PathLike | None = None,
    **options: Unpack[CompareKeywords],
) -> Comparison | Comparisons:
    """Run several methods on one table or on a list of tables, and compare their results.

    Returns:
        A comparison whose `results` have each method's columns, dependency and time. For a list, `tables` has
        one comparison per table.
    """
    stopwatch = Stopwatch()
    is_table_list = _is_table_list(table)
    tables = table if is_table_list else [table]
    read_options, parameters = parse_options(tables[0], decision, options)
    method_names = _resolve_method_names(methods, read_options, include_select=cv is not None)
    _validate_method_parameters(method_names, parameters)
    _validate_cv_options(cv, read_options, parameters)
    validate_table_output(output, *map(get_input_path, tables), parameters.cost)
    with stopwatch.time_stage("load"):  # Load all tables first, so that an invalid one fails before any search.
        datasets = [load_dataset(source, *parse_options(source, decision, options)) for source in tables]

    comparisons = {}
    for title, dataset in zip(_build_titles(tables), datasets, strict=True):
        table_stopwatch = Stopwatch() if is_table_list else stopwatch
        comparisons[title] = _compare_on_dataset(dataset, method_names, cv, parameters, table_stopwatch)
    if output is not None:
        fold_table = read_raw_table(build_fold_table(comparisons), ReadOptions())
        write_table(fold_table, output, ReadOptions())
    if not is_table_list:
        (comparison,) = comparisons.values()
        return comparison
    notes = [f"{title}: {note}" for title, comparison in comparisons.items() for note in comparison.notes]
    return Comparisons(tables=comparisons, notes=notes, timings=stopwatch.get_timings())


def _is_table_list(table: Any) -> bool:
    """Return whether `table` is a list of tables. A list of rows is a single table."""
    if not isinstance(table, list | tuple) or not table:
        return False
    return all(isinstance(item, str | os.PathLike | Dataset) or hasattr(item, "columns") for item in table)


def _build_titles(tables: Sequence[Any]) -> list[str]:
    """Return the path of each of `tables`, or "table N" for one that is in memory."""
    titles: list[str] = []
    for number, table in enumerate(tables, 1):
        is_path = isinstance(table, str | os.PathLike)
        title = redact_database_url(os.fspath(table)) if is_path else f"table {number}"
        if is_path and title in titles:
            raise UsageError(f"The table {title} is listed twice.\nList each table once.")
        titles.append(title)
    return titles


def _resolve_method_names(
    methods: str | Sequence[str] | None, read_options: ReadOptions, include_select: bool
) -> list[str]:
    """Return the distinct names in the comma-separated `methods`. The default is all that support `read_options`."""
    items = [methods] if isinstance(methods, str) else methods or []
    distinct_names = dict.fromkeys(name.strip() for item in items for name in item.split(","))
    if names := [name for name in distinct_names if name]:
        return names
    default_names = [*METHODS, SELECT_METHOD] if include_select else METHODS
    return [name for name in default_names if not get_incompatibility_reason(name, read_options)]


def _validate_method_parameters(method_names: Sequence[str], parameters: MethodParameters) -> None:
    """Raise UsageError if one of `method_names` is unknown, or if none of them accepts one of `parameters`."""
    methods = [get_method(name) for name in method_names if name != SELECT_METHOD]
    for parameter in parameters.get_specified().keys() - _SHARED_PARAMETERS:
        applies_to_select = parameter == "require" and SELECT_METHOD in method_names
        if not (applies_to_select or any(method.has_parameter(parameter) for method in methods)):
            raise UsageError(
                f"{format_flag(parameter)} applies to none of the compared methods.\n"
                "Remove it, or add a method that accepts it to --methods."
            )


def _validate_cv_options(fold_count: int | None, read_options: ReadOptions, parameters: MethodParameters) -> None:
    if fold_count is None:
        if parameters.group is not None:
            raise UsageError("--group assigns rows to folds, so it requires --cv.\nAdd --cv, or remove --group.")
        return
    if read_options.no_decision:
        raise UsageError("--cv scores predictions of the decision.\nRemove --cv or --no-decision.")
    import_extra("sklearn", "sklearn", "--cv")


def _compare_on_dataset(
    dataset: Dataset,
    method_names: Sequence[str],
    fold_count: int | None,
    parameters: MethodParameters,
    stopwatch: Stopwatch,
) -> Comparison:
    comparison = compare_methods(dataset, method_names, parameters, stopwatch)
    if fold_count is None:
        return comparison
    with stopwatch.time_stage("validate"):
        comparison = cross_validate(comparison, dataset, fold_count, parameters)
    return replace(comparison, timings=stopwatch.get_timings())
