"""The public function `rsr.check`."""

from dataclasses import replace
from typing import Any, Unpack

from rsr.base.documentation import expand_options
from rsr.base.errors import UsageError
from rsr.base.formatting import quote_value
from rsr.base.options import ColumnSelectors, split_options
from rsr.base.stopwatch import Stopwatch
from rsr.commands.check.options import CHECK_COMMAND, CheckKeywords
from rsr.commands.check.result import Check
from rsr.commands.check.result_check import BatchChecker
from rsr.commands.common import open_backend, split_backend_options
from rsr.drift.baseline import DEFAULT_TOLERANCE
from rsr.drift.checks import DriftLimits
from rsr.pipeline.dependency_check import DependencyRequirements, check_dependency
from rsr.pipeline.loading import add_decision_option, build_read_options, load_dataset
from rsr.pipeline.notes import collect_table_notes
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.column import NumericColumn
from rsr.roughsets.methods import select_relation
from rsr.serialization.baseline import read_check_reference
from rsr.serialization.documents import SavedResultSource


@expand_options(CHECK_COMMAND)
def check(
    table: Any,
    decision: ColumnSelectors | None = None,
    method: str | None = None,
    *,
    reduct: ColumnSelectors | None = None,
    result: SavedResultSource | None = None,
    tolerance: float | None = None,
    may_change: ColumnSelectors = (),
    min_dependency: float | None = None,
    minimal: bool = False,
    **options: Unpack[CheckKeywords],
) -> Check:
    """Check a batch against a saved result, or check whether a set of columns preserves the dependency.

    Returns:
        The overall verdict as `ok`, and the individual `checks`, failures first.
    """
    if (reduct is None) == (result is None):
        raise UsageError("Give exactly one of --reduct COLS and --result FILE.")
    if result is None and (tolerance is not None or may_change):
        raise UsageError(
            "--tolerance and --may-change require --result. Remove them, or replace --reduct with --result."
        )
    stopwatch = Stopwatch()
    requirements = DependencyRequirements(min_dependency, minimal)
    backend_options, other_options = split_backend_options(table, options)
    read_overrides, parameters = split_options(add_decision_option(other_options, decision))
    if result is not None:
        limits = DriftLimits(DEFAULT_TOLERANCE if tolerance is None else tolerance)
        checker = BatchChecker(read_check_reference(result), requirements, limits, may_change)
        with open_backend(backend_options) as backend:
            outcome = checker.check_table(backend, table, read_overrides, method, parameters, stopwatch)
            return replace(outcome, timings=stopwatch.get_timings())
    with open_backend(backend_options) as backend:
        with stopwatch.time_stage("load"):
            read_options = build_read_options(table, read_overrides)
            dataset = load_dataset(table, read_options, parameters, reduct, backend.open_table)
            dataset = _disable_default_decision_bins(dataset)
            encoded = backend.encode_dataset(dataset, select_relation(method, dataset.options, parameters), parameters)
        with stopwatch.time_stage("check"):
            measurement = check_dependency(backend, encoded, encoded.resolve_attributes(reduct), requirements)
        outcome = Check.create_from_measurement(encoded, measurement, min_dependency)
        return replace(outcome, notes=[*collect_table_notes(encoded), *outcome.notes], timings=stopwatch.get_timings())


def _disable_default_decision_bins(dataset: Dataset) -> Dataset:
    """Return `dataset` without default bins for continuous decisions, which would hide conflicts within a bin."""
    names = [
        column.encoding.name
        for column in dataset.decisions
        if isinstance(column, NumericColumn) and column.is_continuous and column.encoding.cuts is None
    ]
    if not names or dataset.options.bins is not None or dataset.options.binning is not None:
        return dataset
    notes = [
        f"Each value of the decision {quote_value(name)} is a class. --bins auto bins it as reduce does."
        for name in names
    ]
    return replace(dataset, saved_cuts={**dataset.saved_cuts, **dict.fromkeys(names)}, notes=(*dataset.notes, *notes))
