"""Builds a dataset from cells: parses each column in its role, and drops the unusable rows.

Rows are dropped in three steps: those without a decision, those of weight 0 and, under `--missing drop`, those with
a missing cell in a candidate. Invariants:

- A parser represents one set of rows, and only columns from the same parser are combined. So columns are parsed
  again after rows are dropped.
- The file's conventions (decimal mark, date order, missing-value tokens) come from all rows, dropped ones included.
- Identifiers are detected before the last step, which must not drop a row for a missing cell in an excluded column.
- A guess that discards information is validated once, before it drops a row, and holds for every later parse.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rsr.base.arrays import FloatArray, IntArray, scale_to_integers
from rsr.base.errors import NoRowsLeftError
from rsr.base.formatting import format_count, format_list, quote_value
from rsr.base.options import ColumnSelector, ColumnSelectors, MethodParameters, ReadOptions
from rsr.base.table import Encoding
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io.column_names import ColumnResolver
from rsr.io.raw_table import RawTable
from rsr.preprocessing.column_options import parse_cuts
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.roles import NESTED_REASON, ColumnRoles, assign_roles, parse_decision, validate_default_decision
from rsr.preprocessing.values.column import ColumnNote, NominalColumn, NumericColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.preprocessing.values.evidence import GuessValidator
from rsr.preprocessing.values.labels import parse_labels

_IDENTIFIER_REASON = "identifier"


def build_dataset(
    file_parser: ColumnParser,
    parameters: MethodParameters | None = None,
    requested_columns: ColumnSelectors | None = None,
    saved_encodings: Sequence[Encoding] = (),
) -> Dataset:
    """Return the dataset of `file_parser.raw`. No identifier in `requested_columns` or `saved_encodings` is dropped."""
    source, options = file_parser.raw, file_parser.options
    parameters = parameters or MethodParameters()
    resolver = ColumnResolver(source.names, source.source)
    roles = assign_roles(source, options, parameters, requested_columns)
    reader = _RoleReader(roles, {resolver.resolve_name(encoding.name): encoding for encoding in saved_encodings})
    notes = [*source.notes, *_collect_partition_notes(source, options)]
    guess_notes: dict[str, list[ColumnNote]] = {}
    weight_column = None if parameters.weight is None else source.names[resolver.resolve_column(parameters.weight)]
    # Pass the weight column by name, because a row sample has other column indices.
    read_frequency_weights = partial(_read_frequency_weights, replace(parameters, weight=weight_column))
    candidate_names = [source.names[index] for index in roles.candidates]
    validator = GuessValidator(file_parser, (), read_frequency_weights, weight_column, guess_notes, candidate_names)

    decisions = reader.read_decisions(validator)
    parser = drop_incomplete_rows(file_parser, decisions, notes, "no decision")
    weights, scale = _read_weights(parser, parameters)
    if weights is not None and not weights.all():
        parser = _record_dropped_rows(parser, parser.filter_rows(weights > 0, parameters.weight), notes, "weight 0")
        weights, scale = _read_weights(parser, parameters)

    has_frequency_weights = weights is not None and scale == 1 and weights.max() > 1
    candidates = reader.read_candidates(
        replace(validator, parser=parser, decisions=decisions), bool(has_frequency_weights)
    )
    conditions = list(candidates.values())
    if options.missing == "drop":
        complete_parser = drop_incomplete_rows(parser, conditions, notes, "a missing cell")
        if complete_parser is not parser:
            parser = complete_parser
            conditions = reader.read_columns(parser, list(candidates))
            weights, scale = _read_weights(parser, parameters)
    elif options.missing == "mode":
        conditions = [
            values if index in reader.saved_encodings else values.fill_missing(parser.find_mode(values, weights))
            for index, values in candidates.items()
        ]
    if parser is not file_parser:
        decisions = reader.read_columns(parser, roles.decisions)

    if not saved_encodings:  # A saved result has its missing-value tokens already.
        missing_tokens = _collect_numeric_missing_tokens([*conditions, *decisions])
        conditions = [_add_missing_tokens(values, missing_tokens) for values in conditions]
        decisions = [_add_missing_tokens(values, missing_tokens) for values in decisions]

    raw = parser.raw
    reasons = roles.excluded_columns | {
        index: _IDENTIFIER_REASON for index in roles.candidates if index not in candidates
    }
    reason_by_name = {raw.names[index]: reasons[index] for index in sorted(reasons)}
    notes += _format_column_notes(reason_by_name, [*conditions, *decisions], guess_notes)
    certainty = None
    if parameters.certainty is not None:
        certainty = _read_bounded_numbers(parser, parameters.certainty, "a certainty from 0 to 1", 1)
    groups = None
    if parameters.group is not None:
        groups = parser.parse_as_nominal(raw.columns[resolver.resolve_column(parameters.group)], nominal=True).codes
    return Dataset(
        source=source,
        raw=raw,
        options=options,
        conditions=tuple(conditions),
        decisions=tuple(decisions),
        excluded_columns=reason_by_name,
        notes=tuple(dict.fromkeys(notes)),
        weights=weights,
        weight_scale=scale,
        weight_column=weight_column,
        certainty=certainty,
        groups=groups,
        source_rows=raw.source_rows,
    )


def _collect_partition_notes(table: RawTable, options: ReadOptions) -> list[str]:
    """Return a note if the default decision applies to Hive partitions, as the intended decision may be their key."""
    is_decision_specified = options.decision is not None or options.no_decision
    if not table.partition_columns or table.default_decision is None or is_decision_specified:
        return []
    return [
        f"The directory names define the columns {format_list(table.partition_columns)}. The decision is the last "
        f"column stored in the files, {quote_value(table.default_decision)}; use --decision to select another."
    ]


@dataclass(frozen=True)
class _RoleReader:
    """Parses columns, given by index, according to their roles and saved encodings."""

    roles: ColumnRoles
    saved_encodings: Mapping[int, Encoding]
    corrected_encodings: dict[int, Encoding] = field(default_factory=dict)  # of the columns with a rejected guess

    def read_columns(self, parser: ColumnParser, indices: Sequence[int]) -> list[ParsedColumn]:
        return map_in_threads(partial(self._read_column, parser), indices, should_parallelize(parser.raw.row_count))

    def read_decisions(self, validator: GuessValidator) -> list[ParsedColumn]:
        parser = validator.parser
        decisions = []
        for index in self.roles.decisions:
            column = parser.raw.columns[index]
            values = self._read_column(parser, index)
            if self._is_inferred(index):
                values = self._record_correction(index, values, validator.validate_decision(column, values))
                if index not in self.roles.nominal:
                    validate_default_decision(parser, column, values)
            decisions.append(values)
        return decisions

    def read_candidates(self, validator: GuessValidator, has_frequency_weights: bool) -> dict[int, ParsedColumn]:
        """Return the candidates that are not identifiers, by index."""
        parser = validator.parser

        def read_candidate(index: int) -> ParsedColumn | None:
            column = parser.raw.columns[index]
            may_be_identifier = index not in self.roles.requested and index not in self.saved_encodings
            if may_be_identifier and not parser.options.keeps_identifiers:
                values = validator.read_candidate(column, has_frequency_weights)
            else:
                values = self._read_column(parser, index)
            if values is None or not self._is_inferred(index):
                return values
            return self._record_correction(index, values, validator.validate_condition(column, values))

        indices = self.roles.candidates
        columns = map_in_threads(read_candidate, indices, should_parallelize(parser.raw.row_count))
        return {index: values for index, values in zip(indices, columns, strict=True) if values is not None}

    def _is_inferred(self, index: int) -> bool:
        return index not in self.saved_encodings and index not in self.roles.cuts

    def _record_correction(self, index: int, guessed: ParsedColumn, validated: ParsedColumn) -> ParsedColumn:
        """Return `validated`, and keep its encoding for later parses if it is not `guessed`."""
        if validated is not guessed and isinstance(validated, NominalColumn):
            self.corrected_encodings[index] = validated.encoding
        return validated

    def _read_column(self, parser: ColumnParser, index: int) -> ParsedColumn:
        column = parser.raw.columns[index]
        saved = self.saved_encodings.get(index)
        if index in self.roles.cuts:
            values = (
                parser.parse_with_encoding(column, saved)
                if saved and saved.kind != "nominal"
                else parser.parse_as_numeric(column)
            )
            encoding = values.encoding
            cuts = parse_cuts(self.roles.cuts[index], column.name, encoding.kind, encoding.unit or "")
            return replace(values, encoding=replace(encoding, cuts=cuts))
        if saved is not None:
            return parser.parse_with_encoding(column, saved)
        if corrected := self.corrected_encodings.get(index):
            return parse_labels(column, corrected)
        if index in self.roles.decisions:
            return parse_decision(parser, column, index in self.roles.nominal)
        return parser.parse_column(column, index in self.roles.nominal)


def drop_incomplete_rows(
    parser: ColumnParser, columns: Sequence[ParsedColumn | None], notes: list[str], reason: str
) -> ColumnParser:
    """Return a parser for the rows with a value in all `columns`, or `parser` if all have. Appends to `notes`."""
    incomplete_columns = [values for values in columns if values and values.flag_missing_rows() is not None]
    if not incomplete_columns:
        return parser
    return _record_dropped_rows(parser, parser.drop_incomplete_rows(incomplete_columns), notes, reason)


def _record_dropped_rows(before: ColumnParser, after: ColumnParser, notes: list[str], reason: str) -> ColumnParser:
    """Append the count of rows dropped for `reason` to `notes`, and return `after`. Raise if no row remains."""
    if not after.raw.row_count:
        fix = "Check --decision and --missing, or exclude empty columns with --ignore."
        raise NoRowsLeftError(f"every row has {reason}", fix, before.raw.source)
    notes.append(f"Left out {format_count(before.raw.row_count - after.raw.row_count, 'row')} with {reason}.")
    return after


def _collect_numeric_missing_tokens(columns: Sequence[ParsedColumn]) -> list[str]:
    numeric = (values for values in columns if isinstance(values, NumericColumn) and values.encoding.kind == "numeric")
    return sorted({token for values in numeric for token in values.missing_tokens})


def _add_missing_tokens(values: ParsedColumn, tokens: Sequence[str]) -> ParsedColumn:
    """Add `tokens` to the encoding of nominal `values`, since a batch will write its missing labels the same way."""
    encoding = values.encoding
    if not tokens or not isinstance(values, NominalColumn) or encoding.verbatim:
        return values
    new_tokens = [token for token in tokens if token not in encoding.missing_words and token not in values.labels]
    return replace(values, encoding=replace(encoding, missing_words=(*encoding.missing_words, *new_tokens)))


def _format_column_notes(
    exclusion_reasons: dict[str, str], columns: Sequence[ParsedColumn], guess_notes: Mapping[str, list[ColumnNote]]
) -> list[str]:
    notes = []
    if identifiers := [name for name, reason in exclusion_reasons.items() if reason == _IDENTIFIER_REASON]:
        notes.append(f"Left out as identifiers: {format_list(identifiers)}. --keep-ids makes them candidates.")
    if nested := [name for name, reason in exclusion_reasons.items() if reason == NESTED_REASON]:
        notes.append(f"Left out {format_list(nested)}: relational or nested values cannot be compared.")
    examples_by_template = defaultdict(list)
    for values in columns:
        for template, example in filter(None, [values.note, *guess_notes.get(values.encoding.name, ())]):
            examples_by_template[template].append(example)
    return notes + [template.format(format_list(examples, 3)) for template, examples in examples_by_template.items()]


def _read_weights(parser: ColumnParser, parameters: MethodParameters) -> tuple[IntArray | None, float]:
    """Return the row weights scaled to integers, or None, and the scale, which is a power of ten."""
    weights = parser.raw.weights
    if parameters.weight is not None:
        weights = _read_bounded_numbers(parser, parameters.weight, "a weight of 0 or more", 1e300)
    return (None, 1) if weights is None else scale_to_integers(weights)


def _read_frequency_weights(parameters: MethodParameters, parser: ColumnParser) -> IntArray | None:
    """Return the row weights if they are integer frequencies."""
    weights, scale = _read_weights(parser, parameters)
    return weights if scale == 1 else None


def _read_bounded_numbers(parser: ColumnParser, selector: ColumnSelector, expected: str, maximum: float) -> FloatArray:
    """Return each row's number in the column `selector`. Raise InputError unless all are in [0, `maximum`]."""
    raw = parser.raw
    column = raw.columns[ColumnResolver(raw.names, raw.source).resolve_column(selector)]
    values = parser.parse_as_numeric(column)
    numbers = values.numbers if values.encoding.kind == "numeric" else np.full(len(column.entries), math.nan)
    if invalid_indices := np.flatnonzero(~((numbers >= 0) & (numbers <= maximum))).tolist():
        cause = f"column {quote_value(column.name)} has {{cell}} where {expected} is required"
        raise raw.create_entry_error(column, invalid_indices, cause, "Correct the cell.")
    return column.expand_to_rows(numbers)
