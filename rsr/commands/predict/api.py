"""`rsr.predict`."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, get_code_dtype
from rsr.base.documentation import expand_options
from rsr.base.errors import InputError
from rsr.base.formatting import escape_spreadsheet_formula, format_count, format_list, quote_value
from rsr.base.keywords import FileKeywords
from rsr.base.options import ColumnSelectors
from rsr.base.stopwatch import Stopwatch
from rsr.commands.common import validate_table_output
from rsr.commands.predict.options import PREDICT_COMMAND
from rsr.commands.predict.result import Predictions
from rsr.evaluation.class_metrics import score_classification
from rsr.io.arrow import convert_to_arrow, create_string_array
from rsr.io.atomic import PathLike
from rsr.io.column_names import deduplicate_names
from rsr.io.literals.numbers import parse_number
from rsr.io.raw_table import RawColumn, RawTable
from rsr.pipeline.batch import NO_DECISION, UNKNOWN_CLASS, Batch, iterate_batch_chunks
from rsr.pipeline.prediction import find_rule_indices
from rsr.pipeline.unseen_values import UnseenReport, UnseenValueCounter
from rsr.preprocessing.values.conventions import has_any_byte
from rsr.serialization.documents import SavedResultSource
from rsr.serialization.rules import SavedRules, read_rules
lazy from rsr.io.write import get_output_format
lazy from rsr.pipeline.writing import TableWriter

_ADDED_NAMES = ["matched", "predicted", "probability", "rule"]
_MAX_WEIGHT = 1e300
_UNKNOWN_CLASS_LABEL = "(a class that the rules do not know)"


@expand_options(PREDICT_COMMAND)
def predict(
    rules: SavedResultSource,
    table: Any,
    *,
    output: PathLike | None = None,
    may_change: ColumnSelectors = (),
    **options: Unpack[FileKeywords],
) -> Predictions:
    """Classify each row of `table` with saved `rules`.

    Returns:
        The `predictions`, their `probabilities` and `deciding_rules`; each column's rows with `unseen` values; and,
        if the table has the decision, the `accuracy`, each class's `recall` and `precision`, and the
        `confusion` matrix.
    """
    stopwatch = Stopwatch()
    validate_table_output(output, table, rules)
    with stopwatch.time_stage("load"):
        saved = read_rules(rules)
    outputs = _RuleOutputs(saved)
    unseen_counter = UnseenValueCounter(saved.table, saved.attributes, may_change)
    scorer = _Scorer(saved, outputs)
    chunk_rule_numbers = []
    with nullcontext() if output is None else TableWriter(output) as writer:
        for batch in stopwatch.time_iteration("load", iterate_batch_chunks(table, saved.table, options, output)):
            with stopwatch.time_stage("predict"):
                rule_numbers = (find_rule_indices(saved, batch) + 1).astype(get_code_dtype(len(outputs.labels)))
                chunk_rule_numbers.append(rule_numbers)
                unseen_counter.count_chunk(batch)
                if batch.has_decision:
                    scorer.count_chunk(batch, rule_numbers)
            if writer and output is not None:
                with stopwatch.time_stage("write"):
                    writer.append_chunk(_build_output_table(batch, outputs, rule_numbers, output))
        with stopwatch.time_stage("predict"):
            unseen = unseen_counter.build_report(batch)
            result = scorer.add_scores(_build_result(saved, batch, outputs, np.concatenate(chunk_rule_numbers), unseen))
        if writer:
            with stopwatch.time_stage("write"):
                notes = [*result.notes, *writer.commit_output(batch.options), *_collect_rename_notes(batch.raw.names)]
                result = replace(result, notes=notes)
    return replace(result, timings=stopwatch.get_timings())


class _RuleOutputs:
    """The output of each rule, indexed by its one-based number. Entry 0 is for the rows that match no rule."""

    def __init__(self, saved: SavedRules) -> None:
        self.rule_numbers = [None, *range(1, len(saved.rules) + 1)]
        self.labels = [saved.classes[0], *(rule.decision for rule in saved.rules)]
        self.probabilities = [saved.default_class_fraction, *(rule.confidence for rule in saved.rules)]


def _expand_to_rows[T](rule_values: list[T], rule_numbers: IntArray) -> list[T]:
    """Return the entry of `rule_values` for each of the rows' `rule_numbers`."""
    row_values: list[T] = np.array(rule_values, object)[rule_numbers].tolist()
    return row_values


def _build_result(
    saved: SavedRules, batch: Batch, outputs: _RuleOutputs, rule_numbers: IntArray, unseen: UnseenReport
) -> Predictions:
    """Return the predictions of all rows' `rule_numbers`, without scores and timings. `batch` is the last chunk."""
    default_class = saved.classes[0]
    is_matched = rule_numbers > 0
    unmatched_row_numbers = (np.flatnonzero(~is_matched) + 1).tolist()
    notes = [*batch.raw.notes, *unseen.notes]
    if unmatched_row_numbers:
        notes.append(
            f"No rule matches {format_count(len(unmatched_row_numbers), 'row')}; "
            f"the default is the majority class, {default_class!r}."
        )
    return Predictions(
        table=batch.build_summary(saved.attributes, len(rule_numbers)),
        predictions=_expand_to_rows(outputs.labels, rule_numbers),
        probabilities=_expand_to_rows(outputs.probabilities, rule_numbers),
        deciding_rules=_expand_to_rows(outputs.rule_numbers, rule_numbers),
        coverage=float(is_matched.mean()),
        unmatched=unmatched_row_numbers,
        default=default_class,
        unseen=unseen.row_counts,
        notes=notes,
        timings={},
    )


class _Scorer:
    """Counts and weighs the rows that have a decision, by actual class and rule, over the chunks of a batch."""

    def __init__(self, saved: SavedRules, outputs: _RuleOutputs) -> None:
        self._saved = saved
        self._outputs = outputs
        self._row_counts = Counter[int]()  # The key is the class index times the number of outputs, plus the rule's.
        self._weight_sums = Counter[int]()
        self._is_weighted = False
        self._weight_marks: set[bool | None] = set()
        self._weight_error: InputError | None = None

    def count_chunk(self, batch: Batch, rule_numbers: IntArray) -> None:
        actual = batch.find_class_indices(self._saved.classes)
        row_indices = np.flatnonzero(actual != NO_DECISION)
        if not len(row_indices):
            return
        weights = None
        try:
            weights = _read_weights(self._saved, batch, row_indices, self._weight_marks)
        except InputError as error:  # The predictions do not depend on the weights, so they are still returned.
            self._weight_error = self._weight_error or error
        self._is_weighted |= weights is not None
        actual[actual == UNKNOWN_CLASS] = len(self._saved.classes)
        row_keys = (actual * len(self._outputs.labels) + rule_numbers).take(row_indices)
        keys, row_counts = np.unique(row_keys, return_counts=True)
        weight_sums = row_counts if weights is None else np.bincount(keys.searchsorted(row_keys), weights)
        self._row_counts.update(dict(zip(keys.tolist(), row_counts.tolist(), strict=True)))
        self._weight_sums.update(dict(zip(keys.tolist(), weight_sums.tolist(), strict=True)))

    def add_scores(self, result: Predictions) -> Predictions:
        """Return `result` with its scores on the rows that have a decision and a positive weight."""
        if error := self._weight_error:
            note = f"The rules are weighted, but every row counts once in these scores: {error.cause}."
            result = replace(result, notes=[*result.notes, note])
        is_weighted = self._is_weighted and not error
        totals = +(self._weight_sums if is_weighted else self._row_counts)  # The operator drops the zeros.
        if not totals:
            return result
        keys = sorted(totals)
        actual, rule_numbers = np.divmod(keys, len(self._outputs.labels))
        labels = self._saved.classes
        class_indices = {label: index for index, label in enumerate(labels)}
        predicted = np.array([class_indices[label] for label in self._outputs.labels]).take(rule_numbers)
        if actual.max() == len(labels):
            labels = [*labels, _UNKNOWN_CLASS_LABEL]
        weights = np.array([totals[key] for key in keys], float)
        score = score_classification(actual, predicted, rule_numbers > 0, labels, weights)
        return replace(result, weighted=is_weighted, **score._asdict())


def _read_weights(
    saved: SavedRules, batch: Batch, row_indices: IntArray, decimal_marks: set[bool | None]
) -> FloatArray | None:
    """Return the weights of `row_indices`, or None if the rules or the batch are unweighted.

    Adds their `decimal_comma` to `decimal_marks`, those of the earlier chunks. Raises InputError if these differ, or
    if the weight column of the rules is absent or invalid.
    """
    if not saved.is_ordered:  # The metrics of voting rules count rows.
        return None
    if saved.weight_column is None:
        return None if batch.raw.weights is None else batch.raw.weights.take(row_indices)
    column = batch.get_raw_column(saved.weight_column).take_rows(row_indices)
    parsed = batch.parser.parse_as_numeric(column)
    if has_any_byte(column, b".,"):
        decimal_marks.add(parsed.encoding.decimal_comma)
    if decimal_marks >= {True, False}:
        cause = f"the decimal mark of column {quote_value(column.name)} is ambiguous; --decimal specifies it"
        raise InputError(cause)
    weights = parsed.row_values
    is_in_range = (weights >= 0) & (weights <= _MAX_WEIGHT)
    if parsed.encoding.kind != "numeric" or not is_in_range.all():
        raise InputError(f"column {quote_value(column.name)} has a missing or invalid weight")
    return weights


def _build_output_table(batch: Batch, outputs: _RuleOutputs, rule_numbers: IntArray, output: PathLike) -> RawTable:
    """Return the columns of `batch`, followed by the `outputs` of its rows' `rule_numbers`, as `output` stores them."""
    is_delimited = get_output_format(output) in ("csv", "tsv")  # The other formats store a class as text.
    labels = list(map(_escape_formula, outputs.labels)) if is_delimited else outputs.labels
    matched_labels = ["no" if number is None else "yes" for number in outputs.rule_numbers]
    rule_columns = [
        RawColumn("matched", create_string_array(matched_labels), None, declared_type="category"),
        RawColumn("predicted", create_string_array(labels), None, declared_type="category"),
        _create_numeric_column("probability", np.array(outputs.probabilities, float).round(6), np.float64),
        _create_numeric_column("rule", np.array(outputs.rule_numbers, float), np.int64),
    ]
    added_columns = [column.deduplicated.take_rows(rule_numbers) for column in rule_columns]
    raw = batch.build_output_table()
    renames = _resolve_name_conflicts(raw.names, _ADDED_NAMES)
    input_columns = [replace(column, name=renames.get(column.name, column.name)) for column in raw.columns]
    return replace(raw, columns=(*input_columns, *added_columns))


def _collect_rename_notes(input_names: list[str]) -> list[str]:
    renames = _resolve_name_conflicts(input_names, _ADDED_NAMES)
    changes = format_list([f"{old_name} to {new_name}" for old_name, new_name in renames.items()])
    return [f"Input columns with the names of the added columns were renamed: {changes}."] if renames else []


def _resolve_name_conflicts(input_names: list[str], added_names: list[str]) -> dict[str, str]:
    """Return an unused name for each input column that has one of `added_names`, in any letter case.

    >>> _resolve_name_conflicts(["a", "Rule", "predicted", "input_predicted"], ["predicted", "rule"])
    {'Rule': 'input_Rule', 'predicted': 'input_predicted_2'}
    """
    conflicts = [name for name in input_names if name.casefold() in added_names]
    new_names = deduplicate_names([*input_names, *(f"input_{name}" for name in conflicts)])[len(input_names) :]
    return dict(zip(conflicts, new_names, strict=True))


def _escape_formula(label: str) -> str:
    """Return `label`, escaped if a spreadsheet would evaluate it. A number or a bare sign is not a formula.

    >>> [_escape_formula(label) for label in ("=2+2", "-2+3", "-1", "+")]
    ["'=2+2", "'-2+3", '-1', '+']
    """
    return label if label in ("+", "-") or parse_number(label) else escape_spreadsheet_formula(label)


def _create_numeric_column(name: str, numbers: FloatArray, dtype: type[np.generic]) -> RawColumn:
    """Return a column of `numbers` cast to `dtype`, in which NaN is a missing cell."""
    return RawColumn(name, convert_to_arrow(np.nan_to_num(numbers).astype(dtype), np.isnan(numbers)), None)
