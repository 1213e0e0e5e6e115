"""`rsr.Tracker`: maintains the reduct of a changing table in a state file."""

import os
from collections.abc import Callable
from typing import Any, Self, Unpack

from rsr.base.documentation import expand_options
from rsr.base.keywords import FileKeywords
from rsr.base.options import ColumnSelectors, CutsOption, ReadOptions
from rsr.commands.track.options import INIT_COMMAND, UPDATE_COMMAND, InitKeywords
from rsr.commands.track.result import Tracked
from rsr.io.atomic import PathLike
from rsr.pipeline.loading import parse_options
from rsr.rendering.result import TableSummary
from rsr.roughsets.methods import DEFAULT_METHOD, get_method
from rsr.serialization.table import serialize_reading
from rsr.tracking import updates
from rsr.tracking.operations import OperationResult, create_state, read_state, update_state
from rsr.tracking.state_file import StateFile


class Tracker:
    """A handle to the state file `state`. Each method is one transaction, and returns the result after it."""

    result: Tracked  # The result of the last call.

    def __init__(self, state: PathLike) -> None:
        self.state = state

    @classmethod
    @expand_options(INIT_COMMAND)
    def init(
        cls,
        state: PathLike,
        table: Any,
        decision: ColumnSelectors | None = None,
        method: str = DEFAULT_METHOD,
        *,
        time_limit: float | None = None,
        **options: Unpack[InitKeywords],
    ) -> Self:
        """Reduce `table` as `rsr.reduce` does, store it in the new file `state`, and return its tracker."""
        reduction_method = get_method(method)
        read_options, parameters = parse_options(table, decision, {**options, "time_limit": time_limit})
        tracker = cls(state)
        tracker.result = _build_result(create_state(state, table, read_options, reduction_method, parameters))
        return tracker

    def show(self) -> Tracked:
        """Return the current result, without modifying the state file."""
        self.result = _build_result(read_state(self.state))
        return self.result

    @expand_options(UPDATE_COMMAND)
    def add_rows(self, table: Any, **options: Unpack[FileKeywords]) -> Tracked:
        """Append the rows of `table`, which must have the tracked columns."""
        return self._run_update(lambda state: updates.change_rows(state, table, options, sign=1))

    @expand_options(UPDATE_COMMAND)
    def remove_rows(self, table: Any, **options: Unpack[FileKeywords]) -> Tracked:
        """For each row of `table`, remove the earliest equal tracked row."""
        return self._run_update(lambda state: updates.change_rows(state, table, options, sign=-1))

    @expand_options(UPDATE_COMMAND)
    def add_columns(
        self, table: Any, *, nominal: ColumnSelectors = (), cuts: CutsOption = (), **options: Unpack[FileKeywords]
    ) -> Tracked:
        """Append the columns of `table`, which must have one row per tracked row, in order."""
        column_options = {**options, "nominal": nominal, "cuts": cuts}
        return self._run_update(lambda state: updates.add_columns(state, table, column_options))

    def remove_columns(self, columns: ColumnSelectors) -> Tracked:
        """Remove `columns`, given by name or position. A decision column cannot be removed."""
        return self._run_update(lambda state: updates.remove_columns(state, columns, os.fspath(self.state)))

    def _run_update(self, apply_change: Callable[[StateFile], updates.UpdateReport]) -> Tracked:
        self.result = _build_result(update_state(self.state, apply_change))
        return self.result


def _build_result(operation: OperationResult) -> Tracked:
    summary = operation.summary
    report = operation.report
    saved_table = summary.saved_table
    encodings = saved_table.encodings
    read_options = ReadOptions(**saved_table.options)
    previous_reduct = operation.previous_state.reduct if operation.previous_state else summary.reduct
    is_changed = summary.reduct != previous_reduct
    lower_bound = max(summary.lower_bound, len(summary.core))
    return Tracked(
        table=TableSummary.create_from_encodings(
            summary.row_count,
            attributes=summary.get_column_names(),
            decision=summary.decisions,
            ignored=summary.get_column_names("left out"),
            encodings=encodings.values(),
            missing=summary.options["missing"],
        ),
        method=summary.method.name,
        core=summary.core,
        reduct=summary.reduct,
        dependency=summary.dependency,
        full_dependency=summary.full_dependency,
        chance_dependency=summary.chance_dependency,
        preserves=summary.preserves,
        is_reduct=summary.is_reduct,
        minimum=summary.is_reduct and len(summary.reduct) == lower_bound,
        lower_bound=lower_bound,
        parameters=summary.parameters,
        encodings=[encodings[name] for name in (*summary.reduct, *summary.decisions)],
        reading=serialize_reading(saved_table.layout, saved_table.names, read_options, encodings.values()),
        before=operation.previous_state,
        changed=is_changed,
        came=[name for name in summary.reduct if name not in previous_reduct],
        went=[name for name in previous_reduct if name not in summary.reduct],
        conflicts=[] if report.conflicts is None else (report.conflicts + 1).tolist(),
        caused_by=report.cause_row_numbers if is_changed else [],
        full_pass=report.conflicts is not None,
        repeated=report.is_repeated,
        notes=report.notes,
        timings=operation.timings,
    )
