"""The operations that create, read and update a state file. Each is one transaction."""

from collections.abc import Callable
from dataclasses import dataclass

from rsr.base import deadline
from rsr.base.errors import UsageError
from rsr.base.options import MethodParameters, ReadOptions
from rsr.base.stopwatch import Stopwatch
from rsr.io.atomic import PathLike
from rsr.pipeline.backend import LOCAL_BACKEND
from rsr.pipeline.loading import load_dataset
from rsr.pipeline.notes import collect_table_notes
from rsr.roughsets.methods import METHODS, NEIGHBOURHOOD_PARAMETERS, Method
from rsr.roughsets.solver import solve_problem
from rsr.serialization.table import build_reading
from rsr.tracking.ingestion import encode_tracked_columns
from rsr.tracking.records import pack_records
from rsr.tracking.repair import run_full_pass, upgrade_summary
from rsr.tracking.state_file import StateFile
from rsr.tracking.store import FORMAT_VERSION, BlobStore, create_store, open_store, validate_new_path
from rsr.tracking.summary import LAYOUT_FLAGS, StateSummary
from rsr.tracking.updates import UpdateReport, register_batch


@dataclass(frozen=True, kw_only=True)
class PreviousState:
    """The tracked state before an update."""

    rows: int
    dependency: float
    core: list[str]
    reduct: list[str]


@dataclass(frozen=True)
class OperationResult:
    """The state after an operation, and what the operation changed."""

    summary: StateSummary
    report: UpdateReport
    timings: dict[str, float]
    previous_state: PreviousState | None = None  # None unless the operation is an update.


def create_state(
    path: PathLike, table: object, read_options: ReadOptions, method: Method, parameters: MethodParameters
) -> OperationResult:
    """Reduce `table` with `method`, and store its rows and reduct in the new state file `path`."""
    stopwatch = Stopwatch()
    _validate_trackable(method, read_options, parameters)
    validate_new_path(path)
    with deadline.enforce_time_limit(parameters.time_limit):
        with stopwatch.time_stage("load"):
            encoded = LOCAL_BACKEND.encode_dataset(load_dataset(table, read_options), method.relation, parameters)
            columns, column_cells = encode_tracked_columns(encoded.dataset, method.relation)
        with stopwatch.time_stage("reduce"):
            solution = solve_problem(encoded.problem, method, method.filter_parameters(parameters))
            lower_bound = solution.verdict.lower_bound if solution.proof else 0
    saved_reading = build_reading(encoded.dataset)
    summary = StateSummary(
        method.name,
        {name: value for name, value in parameters.get_specified().items() if name in NEIGHBOURHOOD_PARAMETERS},
        layout=saved_reading["layout"] | {key: saved_reading.get(key, False) for key in LAYOUT_FLAGS},
        options=saved_reading["options"] | {"missing": read_options.missing},
        columns=columns,
        reduct=encoded.get_attribute_names(solution.attributes),
        lower_bound=lower_bound,
    )
    with stopwatch.time_stage("write"), create_store(path) as store:
        state = StateFile(store, summary)
        records = pack_records(columns, column_cells)
        register_batch(summary, records, sign=1)
        conflicts = run_full_pass(state, records)
        state.write_summary()
    report = UpdateReport([*collect_table_notes(encoded), *solution.notes], conflicts)
    return OperationResult(summary, report, stopwatch.get_timings())


def _validate_trackable(method: Method, read_options: ReadOptions, parameters: MethodParameters) -> None:
    """Raise UsageError unless the reduct of `method` with `parameters` can be maintained."""
    method.validate_options(read_options, parameters)
    if not method.is_trackable:
        trackable_names = ", ".join(name for name, candidate in METHODS.items() if candidate.is_trackable)
        raise UsageError(f"--method {method.name} cannot be tracked.\nUse one of: {trackable_names}.")
    if parameters.weight is not None:
        raise UsageError("Weighted rows cannot be tracked; remove --weight, and repeat the rows instead.")
    if parameters.as_published:
        raise UsageError("--as-published does not apply to track, which preserves only the full dependency; remove it.")


def read_state(path: PathLike) -> OperationResult:
    """Return the current content of the state file `path`, without modifying the file."""
    stopwatch = Stopwatch()
    with stopwatch.time_stage("load"), open_store(path, is_writable=False) as store:
        state, upgrade_notes = _load_state(store)
    return OperationResult(state.summary, UpdateReport(upgrade_notes), stopwatch.get_timings())


def update_state(path: PathLike, apply_change: Callable[[StateFile], UpdateReport]) -> OperationResult:
    """Call `apply_change` on the state file `path`, and commit unless it raises."""
    stopwatch = Stopwatch()
    with stopwatch.time_stage("update"), open_store(path, is_writable=True) as store:
        state, upgrade_notes = _load_state(store)
        summary = state.summary
        previous_state = PreviousState(
            rows=summary.row_count, dependency=summary.dependency, core=summary.core, reduct=summary.reduct
        )
        report = apply_change(state)
        report.notes = upgrade_notes + report.notes
        state.write_summary()
    return OperationResult(summary, report, stopwatch.get_timings(), previous_state)


def _load_state(store: BlobStore) -> tuple[StateFile, list[str]]:
    """Return the state in `store`, upgraded in memory to the current format, and the notes of the upgrade."""
    state = StateFile.read_from_store(store)
    notes = upgrade_summary(state) if store.format_version < FORMAT_VERSION else []
    return state, notes
