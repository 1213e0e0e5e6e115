"""Translation of an ordered rule list to one SQL expression over the original columns of its table.

rsr merges the spellings of a label and recognizes several missing-value tokens. A database does neither, so the
expression lists the spellings that occur in the table. It also works on a table whose columns were imported as text.
"""

import re
from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from rsr.base.arrays import IntArray
from rsr.base.formatting import format_list
from rsr.base.table import WILDCARD, Label, format_number
from rsr.commands.rules.result import Rules
from rsr.induction.prediction import is_within_bounds, list_labels
from rsr.induction.rules import NEGATION_KEY, Condition
from rsr.io.literals.missing_tokens import ALWAYS_MISSING_TOKENS, is_missing_token
from rsr.io.literals.numbers import PLAIN_NUMBER_PATTERN
from rsr.io.raw_table import RawColumn
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.column import NominalColumn, NumericColumn

_HEADER_COMMENT = "/* Made by rsr rules. The first WHEN that holds decides. */"
_FORMAT_SAMPLE_SIZE = 2000  # The number of cells from which the format of a column is inferred.
_BOOLEAN_DIGITS = {"true": "1", "false": "0"}  # Many databases store a boolean as a number.
_SORTABLE_PATTERNS = {  # In these formats, lexicographic order is chronological order.
    "date": re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?"),
    "time": re.compile(r"\d\d:\d\d:\d\d(\.\d+)?"),
}
_REQUIRED_FORMATS = {
    "numeric": "plain numbers",
    "date": "dates such as 2024-12-31 23:59:00",
    "time": "times such as 09:30:00",
}


def build_case_expression(result: Rules, dataset: Dataset) -> tuple[str, list[str]]:
    """Return the CASE expression of `result`, and notes on the columns of `dataset` that need a conversion."""
    column_indices = {name: index for index, name in enumerate(dataset.raw.names)}
    columns: dict[str, _NominalSqlColumn | _NumericSqlColumn] = {}
    for name, parsed in zip(dataset.names, dataset.conditions, strict=True):
        if name not in result.attributes:
            continue
        if isinstance(parsed, NominalColumn):
            columns[name] = _NominalSqlColumn(dataset.raw.columns[column_indices[name]].deduplicated, parsed)
        else:  # `source` includes the dropped rows, which may have additional missing-value tokens.
            columns[name] = _NumericSqlColumn(dataset.source.columns[column_indices[name]], parsed)

    *conditional_rules, default_rule = result.rules
    default_class = _quote_literal(default_rule.decision)
    lines = [_HEADER_COMMENT, "CASE"]
    for rule in conditional_rules:
        predicates = [columns[name].build_predicate(condition) for name, condition in rule.conditions.items()]
        lines += ["  WHEN " + "\n    AND ".join(predicates), f"    THEN {_quote_literal(rule.decision)}"]
    if not conditional_rules:
        lines.append(f"  WHEN 1 = 1 THEN {default_class}")  # CASE requires at least one WHEN clause.
    lines += [f"  ELSE {default_class}", "END", ""]

    names_by_format = defaultdict(list)
    for name, column in columns.items():
        if isinstance(column, _NumericSqlColumn) and not column.has_required_format:
            names_by_format[_REQUIRED_FORMATS[column.kind]].append(name)
    notes = [
        f"For the SQL, the database must hold {format_list(names)} as {required_format}."
        for required_format, names in names_by_format.items()
    ]
    return "\n".join(lines), notes


class _NominalSqlColumn:
    """Builds the predicates on a column of labels."""

    def __init__(self, raw: RawColumn, parsed: NominalColumn) -> None:
        self._identifier = _quote_identifier(raw.name)
        encoding = parsed.encoding
        self._null_label: Label = None if encoding.fill is None else str(encoding.fill)  # The label of a missing cell.
        self._spellings = defaultdict[Label, list[str]](list)
        entry_codes = parsed.codes.take(_find_entry_rows(raw)).tolist()
        for text, code in zip(raw.get_texts(), entry_codes, strict=True):
            if text is not None:
                self._spellings[parsed.labels[code]].append(text)
        labels = [label for label in parsed.labels if label is not None]
        if all(label.lower() in _BOOLEAN_DIGITS for label in labels):
            for label in labels:
                self._spellings[label].append(_BOOLEAN_DIGITS[label.lower()])
        missing_tokens = ALWAYS_MISSING_TOKENS.union(encoding.missing_words).difference(labels)
        self._spellings[self._null_label] += sorted(missing_tokens)

    def build_predicate(self, condition: Condition) -> str:
        if isinstance(condition, dict):
            labels = condition[NEGATION_KEY]
            return self._build_membership("NOT IN", labels, matches_null=self._null_label not in labels)
        labels = list_labels(condition)
        return self._build_membership("IN", labels, matches_null=self._null_label in labels)

    def _build_membership(self, operator: str, labels: list[Label], matches_null: bool) -> str:
        spellings = [text for label in labels for text in self._spellings[label]]
        predicate = f"{self._identifier} {operator} {_format_literal_list(spellings)}"
        return f"({self._identifier} IS NULL OR {predicate})" if matches_null else predicate


class _NumericSqlColumn:
    """Builds the predicates on a column of numbers, dates or times."""

    def __init__(self, raw: RawColumn, parsed: NumericColumn) -> None:
        self._identifier = _quote_identifier(raw.name)
        encoding = parsed.encoding
        self.kind = encoding.kind
        self._fill = None if encoding.fill is None else float(encoding.fill)
        texts = raw.strings
        tokens = pc.unique(texts.filter(pc.match_substring_regex(texts, r"^\D*$"))).to_pylist()
        self._has_wildcards = WILDCARD in tokens
        seen_missing_tokens = [token for token in tokens if not token.strip(" ?") or is_missing_token(token.strip())]
        self._missing_tokens = sorted(ALWAYS_MISSING_TOKENS.union(encoding.missing_words, seen_missing_tokens))
        pattern = _SORTABLE_PATTERNS.get(self.kind, PLAIN_NUMBER_PATTERN)
        sampled_texts = set(raw.get_texts(_FORMAT_SAMPLE_SIZE)) - {None, WILDCARD, *self._missing_tokens}
        self.has_required_format = all(pattern.fullmatch(str(text).strip()) for text in sampled_texts)

    def build_predicate(self, condition: Condition) -> str:
        if not isinstance(condition, dict):
            return self._build_label_predicate(list_labels(condition))
        if NEGATION_KEY in condition:
            return f"NOT {self._build_label_predicate(condition[NEGATION_KEY])}"
        comparisons = [self._build_comparison(operator, cut) for operator, cut in condition.items()]
        predicate = " AND ".join([*comparisons, *self._build_token_guards(condition)])
        if self._fill is not None and is_within_bounds(np.array(self._fill), condition):
            return f"({self._build_token_predicate(self._missing_tokens)} OR {predicate})"
        return predicate

    def _build_comparison(self, operator: str, cut: float) -> str:
        text = format_number(cut, self.kind)
        if self.kind == "numeric":
            return f"{self._identifier} + 0 {operator} {text}"  # Adding 0 coerces a text column to numbers.
        if self.kind == "time":
            text = f"0{text}" if text[1] == ":" else text
        elif " " not in text and operator in (">", "<="):
            text += " 00:00:00"  # Sorts after the bare date, so that both spellings of midnight are below the cut.
        return f"{self._identifier} {operator} {_quote_literal(text)}"

    def _build_token_guards(self, bounds: dict[str, float]) -> list[str]:
        """Return at most one predicate, which excludes the tokens that a database would place within `bounds`."""
        tokens = [*self._missing_tokens, WILDCARD] if self._has_wildcards else self._missing_tokens
        if self.kind == "numeric":
            tokens = [token for token in tokens if is_within_bounds(np.array(_coerce_to_number(token)), bounds)]
        return [f"CAST({self._identifier} AS TEXT) NOT IN {_format_token_list(tokens)}"] if tokens else []

    def _build_label_predicate(self, labels: list[Label]) -> str:
        """Return the predicate for `labels`, which in a numeric column can only be None and the wildcard."""
        tokens = [label for label in labels if label is not None]
        if None in labels and self._fill is None:
            return self._build_token_predicate([*self._missing_tokens, *tokens])
        return self._build_token_predicate(tokens) if tokens else "(1 = 0)"

    def _build_token_predicate(self, tokens: list[str]) -> str:
        """Return the predicate that a cell is one of `tokens`. NULL is compared as the empty string."""
        return f"(COALESCE(CAST({self._identifier} AS TEXT), '') IN {_format_token_list(tokens)})"


def _find_entry_rows(column: RawColumn) -> IntArray:
    """Return, for each dictionary entry of `column`, the index of a row that contains it."""
    entry_count = len(column.entries)
    row_indices = np.empty(entry_count, np.intp)
    row_indices[column.expand_to_rows(np.arange(entry_count))] = np.arange(column.row_count)
    return row_indices


def _coerce_to_number(token: str) -> float:
    """Return the value of `token` in SQLite arithmetic, where non-numeric text is 0."""
    return float(token) if PLAIN_NUMBER_PATTERN.fullmatch(token) else 0


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _format_literal_list(texts: list[str]) -> str:
    """Return the distinct `texts` as a parenthesized list of string literals."""
    return "(" + ", ".join(map(_quote_literal, dict.fromkeys(texts))) + ")"


def _format_token_list(tokens: list[str]) -> str:
    """Return `tokens` as a list of literals. An integer such as -99 may be stored as a float, so -99.0 is added."""
    float_spellings = [f"{token}.0" for token in tokens if token.lstrip("-").isdecimal()]
    return _format_literal_list([*tokens, *float_spellings])
