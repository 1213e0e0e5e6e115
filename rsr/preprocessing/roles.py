"""Assigns each column a role from the options and the file's metadata: decision, candidate or excluded."""

import re
from dataclasses import dataclass, replace

import numpy as np

from rsr.base.errors import InputError, UsageError
from rsr.base.formatting import format_list, quote_value
from rsr.base.options import ColumnSelectors, MethodParameters, ReadOptions
from rsr.io.column_names import ColumnResolver
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.binning.policy import MAX_DISCRETE_VALUES, are_integers
from rsr.preprocessing.column_options import resolve_user_cuts
from rsr.preprocessing.values.column import ColumnNote, NumericColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import ColumnParser

NESTED_REASON = "nested values"
_CLASS_NAME_PATTERN = re.compile(r"(^|[\W_])(class|label|target|decision|category|cluster|group|d|y)($|[\W_])", re.I)
_MIN_CONSTANT_ROWS = 4  # Fewer rows often share a class by chance.
_NUMBERED_CLASSES_NOTE = "The numbers in {} are read as classes, since they count from 0 or 1."


class UnlikelyDecisionError(InputError):
    """No option names the decision, and the last column does not look like one."""


@dataclass(frozen=True)
class ColumnRoles:
    """Column indices by role. Each column is a decision, a candidate or excluded."""

    decisions: list[int]
    candidates: list[int]  # may still include identifiers
    excluded_columns: dict[int, str]  # with the reason
    requested: set[int]  # named by the user, so never treated as identifiers
    nominal: set[int]
    cuts: dict[int, list[str]]  # the unparsed values of --cuts


def assign_roles(
    raw: RawTable, options: ReadOptions, parameters: MethodParameters, requested: ColumnSelectors | None
) -> ColumnRoles:
    """Return the roles of the columns of `raw`. The `requested` columns are exempt from identifier detection."""
    resolver = ColumnResolver(raw.names, raw.source)
    nominal = set(resolver.resolve_columns(options.nominal))
    cuts = resolve_user_cuts(options, resolver)
    if conflicts := nominal.intersection(cuts):
        raise UsageError(
            f"{quote_value(raw.names[min(conflicts)])} cannot have --cuts and be --nominal too. Remove one."
        )
    requested_indices = {
        *resolver.resolve_columns(options.only),
        *resolver.resolve_columns(requested),
        *resolver.resolve_columns(parameters.require),
    }
    requested_indices.update(nominal, cuts)

    column_by_purpose = {
        "row weights": parameters.weight,
        "certainty factors": parameters.certainty,
        "row groups": parameters.group,
    }
    reserved = {
        resolver.resolve_column(column): purpose for purpose, column in column_by_purpose.items() if column is not None
    }
    decisions = [] if options.no_decision else _resolve_decisions(raw, options, resolver, reserved)
    reasons = _collect_exclusion_reasons(raw, options, resolver)
    excluded = {index: reason for index, reason in reasons.items() if index not in decisions} | reserved
    candidates = [index for index in range(len(raw.columns)) if index not in decisions and index not in excluded]
    return ColumnRoles(decisions, candidates, excluded, requested_indices, nominal, cuts)


def _resolve_decisions(
    raw: RawTable, options: ReadOptions, resolver: ColumnResolver, reserved: dict[int, str]
) -> list[int]:
    """Return the indices of the decisions: `--decision`, the file's default, or the last column not `reserved`."""
    if len(raw.columns) < 2:
        fix = "A decision table needs an attribute and a decision. If the cells were not split, pass --delimiter."
        raise raw.create_error("there is only one column", fix)
    if options.decision is not None:
        indices = resolver.resolve_columns(options.decision)
        if not indices:
            raise resolver.create_unknown_column_error("")
    elif raw.default_decision is not None:
        indices = [resolver.resolve_column(raw.default_decision)]
    else:
        usable_indices = (index for index, column in enumerate(raw.columns) if column.may_be_default_decision)
        indices = [max((index for index in usable_indices if index not in reserved), default=len(raw.columns) - 1)]
    ignored = resolver.resolve_columns(options.ignore)
    for index in indices:
        if index in ignored or index in reserved or raw.columns[index].declared_type == "nested":
            cause = f"{quote_value(raw.names[index])} cannot be the decision and be left out too"
            raise raw.create_error(cause, "Name the decision column with --decision.")
    return indices


def _collect_exclusion_reasons(raw: RawTable, options: ReadOptions, resolver: ColumnResolver) -> dict[int, str]:
    """Return the reason for each excluded column, by index. A later reason overrides an earlier one."""
    if included := set(resolver.resolve_columns(options.only)):
        reasons = {index: "not in --only" for index in range(len(raw.columns)) if index not in included}
    else:
        reasons = {resolver.resolve_column(name): "not among the file's @inputs" for name in raw.unused_columns}
    reasons |= dict.fromkeys(resolver.resolve_columns(options.ignore), "in --ignore")
    reasons |= {index: NESTED_REASON for index, column in enumerate(raw.columns) if column.declared_type == "nested"}
    return reasons


def parse_decision(parser: ColumnParser, column: RawColumn, nominal: bool) -> ParsedColumn:
    """Parse the decision `column`. Raise UnlikelyDecisionError if a default one is an identifier or continuous."""
    is_explicit = nominal or parser.options.decision is not None
    values = parser.parse_column(column, nominal) if is_explicit else parser.parse_unless_identifier(column)
    if values is None:
        raise _create_decision_error(parser.raw, column, "an identifier")
    if not (isinstance(values, NumericColumn) and values.is_continuous):
        return values
    if _has_numbered_classes(values, column):
        return replace(
            parser.parse_as_nominal(column), note=ColumnNote(_NUMBERED_CLASSES_NOTE, quote_value(column.name))
        )
    if not is_explicit:
        raise _create_decision_error(parser.raw, column, "a measurement")
    return values


def validate_default_decision(parser: ColumnParser, column: RawColumn, values: ParsedColumn) -> None:
    """Raise UnlikelyDecisionError if `column`, which no option or name declares a decision, is constant or empty."""
    raw = parser.raw
    if (
        parser.options.decision is not None
        or raw.row_count < _MIN_CONSTANT_ROWS
        or _CLASS_NAME_PATTERN.search(column.name)
    ):
        return
    if values.count_distinct_values() < 2:
        raise _create_decision_error(raw, column, "constant" if values.count_distinct_values() else "empty")
    if (is_missing := values.flag_missing_rows()) is not None:
        missing_count = (
            np.count_nonzero(is_missing) if values.code_counts is None else values.code_counts[is_missing].sum()
        )
        if 2 * missing_count > raw.row_count:
            raise _create_decision_error(raw, column, "mostly empty")


def _has_numbered_classes(values: NumericColumn, column: RawColumn) -> bool:
    """Whether `column` is named like a class, and its `values` are repeated, nearly consecutive and from 0 or 1."""
    if not _CLASS_NAME_PATTERN.search(column.name):
        return False
    numbers = np.unique(values.numbers[~np.isnan(values.numbers)])
    return bool(
        are_integers(numbers) and numbers[0] in (0, 1) and 0.8 * numbers[-1] <= len(numbers) <= column.row_count / 2
    )


def _create_decision_error(raw: RawTable, last: RawColumn, description: str) -> UnlikelyDecisionError:
    """Return the error for a `last` column that is `description`, with suggestions for `--decision`."""
    max_class_count = min(MAX_DISCRETE_VALUES, last.row_count // 2 + 1)
    suggested = [column for column in raw.columns if 2 <= len(column.entries) <= max_class_count and column is not last]
    suggested.sort(key=lambda column: (not _CLASS_NAME_PATTERN.search(column.name), len(column.entries)))
    hint = f" (likely: {format_list([column.name for column in suggested], 5)})" if suggested else ""
    return UnlikelyDecisionError(
        f"the last column, {quote_value(last.name)}, is {description}, so it is unlikely to be the decision",
        f"Name the decision with --decision{hint}, or pass --no-decision.",
        raw.source,
    )
