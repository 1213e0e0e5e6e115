"""`rsr.select`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from rsr.base.arrays import IntArray
from rsr.base.documentation import expand_options
from rsr.base.errors import UsageError
from rsr.base.formatting import format_count, quote_value
from rsr.base.options import ColumnSelectors, MethodParameters, ReadOptions, format_flag
from rsr.base.stopwatch import Stopwatch
from rsr.commands.common import open_backend, split_backend_options, validate_table_output
from rsr.commands.select.options import SELECT_COMMAND, SelectKeywords
from rsr.commands.select.result import ACCURACY, R_SQUARED, BalancedScores, CurvePoint, Selection
from rsr.drift.baseline_builder import build_baseline
from rsr.io.atomic import PathLike
from rsr.io.column_names import ColumnResolver
from rsr.pipeline.baseline import build_baseline_on_cluster
from rsr.pipeline.loading import load_dataset, parse_options
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.dataset_sample import draw_dataset_sample, get_decision_column
from rsr.rendering.result import TableSummary
from rsr.roughsets.methods import is_missing_wildcard
from rsr.selection.cross_validation import SelectionFit, select_columns, select_columns_without_scoring
from rsr.selection.sample import SelectionInput, prepare_selection_input
from rsr.serialization.table import build_saved_reading
lazy from rsr.cluster.writing import validate_dask_output

_MIN_IMBALANCE_RATIO = 1.5  # Balanced scores are reported from this ratio of the largest class to the smallest.


@expand_options(SELECT_COMMAND)
def select(
    table: Any,
    decision: ColumnSelectors | None = None,
    k: int | None = None,
    *,
    require: ColumnSelectors | None = None,
    output: PathLike | None = None,
    **options: Unpack[SelectKeywords],
) -> Selection:
    """Select the few columns that predict the decision of new rows, and score them on held-out rows.

    >>> table = {"a": [0, 1] * 50, "b": [0, 0, 1, 1] * 25, "y": ["no", "no", "yes", "yes"] * 25}
    >>> result = select(table, decision="y")
    >>> result.selected, result.score, result.baseline
    (['b'], 1.0, 0.5)

    Returns:
        The `selected` columns and the `ranking` of all; their `score`, the `full_score` and the `baseline`.
    """
    stopwatch = Stopwatch()
    backend_options, other_options = split_backend_options(table, options)
    read_options, parameters = parse_options(table, decision, {**other_options, "require": require})
    _validate_options(options, read_options, k)
    validate_table_output(output, table)
    if backend_options.is_dask and output is not None:
        validate_dask_output(output)
    seed = int(parameters.seed or 0)
    with open_backend(backend_options) as backend:
        with stopwatch.time_stage("load"):
            dataset = load_dataset(table, read_options, parameters, table_reader=backend.open_table)
            sample = prepare_selection_input(backend.draw_sample(dataset, parameters), dataset.raw, seed)
        required_columns = _resolve_required_columns(dataset, parameters.require)
        if k is not None:
            _validate_selection_size(k, len(required_columns), dataset)
        with stopwatch.time_stage("select"):
            fit = select_columns(sample.rows, k, required_columns, seed, sample.class_factors)
        result = _build_result(dataset, sample, fit)
        with stopwatch.time_stage("baseline"):
            if backend_options.is_dask:
                baseline = build_baseline_on_cluster(backend, dataset, result.selected, parameters)
            else:
                baseline = build_baseline(dataset, result.selected)
        notes = [*dataset.notes, *sample.notes]
        if output is not None:
            with stopwatch.time_stage("write"):
                notes += backend.write_columns(dataset, result.selected, output)
    return replace(
        result,
        parameters=_serialize_parameters(dataset, parameters, k, required_columns),
        gate_baseline=baseline,
        notes=notes,
        timings=stopwatch.get_timings(),
    )


def choose_columns(
    dataset: Dataset, seed: int, require: ColumnSelectors | None = None, row_indices: IntArray | None = None
) -> list[str]:
    """Return the names that `select` selects on `row_indices` of `dataset` (None: all rows), without scoring them."""
    if row_indices is not None:
        decision = get_decision_column(dataset).take_rows(row_indices)
        dataset = replace(dataset.take_rows(row_indices), decisions=(decision,))
    sample = prepare_selection_input(draw_dataset_sample(dataset, seed), dataset.raw, seed)
    selected_columns = select_columns_without_scoring(sample.rows, _resolve_required_columns(dataset, require), seed)
    return [dataset.names[column] for column in selected_columns]


def _validate_options(options: Mapping[str, Any], read_options: ReadOptions, k: int | None) -> None:
    """Raise UsageError if `k` is a boolean or one of `options` does not apply to `select`."""
    if isinstance(k, bool):
        raise UsageError(f"-k must be an integer of at least 1; got {k!r}.")
    if read_options.no_decision:
        raise UsageError("select requires a decision column; drop --no-decision.")
    if is_missing_wildcard(read_options.missing):
        raise UsageError("select treats a missing cell as a separate value; drop --missing any.")
    for name, allowed_values in (("bins", ("auto", "none", None)), ("binning", (None,))):
        if options.get(name) not in allowed_values:
            raise UsageError(f"select learns its own cuts; drop {format_flag(name)} {options[name]}.")


def _resolve_required_columns(dataset: Dataset, require: ColumnSelectors | None) -> list[int]:
    """Return the indices of `require` among the candidates of `dataset`. Raise InputError for any other column."""
    raw = dataset.raw
    if not dataset.names:
        raise raw.create_error("no candidate attribute is left", "Check --only and --ignore, or pass --keep-ids.")
    raw_indices = ColumnResolver(raw.names, raw.source).resolve_columns(require)
    names = dict.fromkeys(raw.names[index] for index in raw_indices)
    for name in names:
        if name not in dataset.names:
            reason = dataset.excluded_columns.get(name, "it is the decision")
            cause = f"{quote_value(name)} is not a candidate attribute ({reason})"
            raise raw.create_error(cause, "Remove it from --require.")
    return [dataset.names.index(name) for name in names]


def _validate_selection_size(k: int, required_count: int, dataset: Dataset) -> None:
    """Raise an error unless `k` is between `required_count` and the number of candidates in `dataset`."""
    if k < required_count:
        raise UsageError(f"-k {k} is less than the {required_count} columns of --require; increase or omit -k.")
    if k > len(dataset.names):
        cause = f"-k {k} is more than the {format_count(len(dataset.names), 'candidate attribute')}"
        raise dataset.raw.create_error(cause, "Decrease or omit -k.")


def _serialize_parameters(
    dataset: Dataset, parameters: MethodParameters, k: int | None, required_columns: list[int]
) -> dict[str, Any]:
    """Return the `parameters` entry of the result, in which columns are identified by name."""
    resolver = ColumnResolver(dataset.raw.names, dataset.raw.source)
    serialized: dict[str, Any] = {}
    for role, selector in (("weight", parameters.weight), ("group", parameters.group)):
        if selector is not None:
            serialized[role] = dataset.raw.names[resolver.resolve_column(selector)]
    if k is not None:
        serialized["k"] = int(k)
    if required_columns:
        serialized["require"] = [dataset.names[column] for column in required_columns]
    serialized["seed"] = int(parameters.seed or 0)
    return serialized


def _build_result(dataset: Dataset, sample: SelectionInput, fit: SelectionFit) -> Selection:
    """Return the result for `fit`, without parameters, a drift baseline, notes or timings."""
    names = dataset.names
    ranking = [names[column] for column in fit.ranking]
    encodings = [dataset.conditions[column].encoding for column in fit.ranking[: fit.selected_count]]
    encodings += dataset.decision_encodings if len(dataset.decisions) > 1 else [dataset.decisions[0].encoding]
    balanced_scores = _build_balanced_scores(sample, fit)
    previous_scores = [fit.baseline, *fit.curve]
    curve = [
        CurvePoint(
            size=index + 1,
            attribute=ranking[index],
            score=score.value,
            gain=score.value - previous_scores[index].value,
            balanced_score=score.balanced_accuracy if balanced_scores else None,
        )
        for index, score in enumerate(fit.curve)
    ]
    summary = TableSummary.create_from_encodings(
        dataset.raw.row_count,
        attributes=names,
        decision=dataset.decision_names,
        ignored=list(dataset.excluded_columns),
        encodings=encodings,
        missing=dataset.options.missing,
    )
    return Selection(
        table=summary,
        selected=ranking[: fit.selected_count],
        ranking=ranking,
        metric=ACCURACY if sample.class_labels else R_SQUARED,
        score=fit.score.value,
        score_error=fit.score.standard_error,
        full_score=fit.full_score.value,
        baseline=fit.baseline.value,
        guess=sample.class_labels[fit.majority_class] if sample.class_labels else None,
        balanced=balanced_scores,
        curve=curve,
        importance={name: round(gain, 6) for name, gain in zip(ranking, fit.gains, strict=True)},
        stand_ins={names[column]: [names[other] for other in others] for column, others in fit.substitutes.items()},
        pairs=[[names[first], names[second]] for first, second in fit.pairs],
        leaks=[names[column] for column in fit.leaks],
        rows_used=sample.rows.row_count,
        rows_held_out=fit.held_out_row_count,
        parameters={},
        encodings=encodings,
        reading=build_saved_reading(dataset, encodings),
        notes=[],
        timings={},
    )


def _build_balanced_scores(sample: SelectionInput, fit: SelectionFit) -> BalancedScores | None:
    """Return the balanced accuracies of `fit`, or None unless `sample` has imbalanced classes."""
    if sample.class_factors is None:
        return None
    class_frequencies = sample.rows.target.prior_prediction * sample.class_factors
    if class_frequencies.max() < _MIN_IMBALANCE_RATIO * class_frequencies.min():
        return None
    return BalancedScores(
        score=fit.score.balanced_accuracy or 0.0,
        full_score=fit.full_score.balanced_accuracy or 0.0,
        baseline=fit.baseline.balanced_accuracy or 0.0,
    )
