"""Truncation of a high-cardinality column in a profile to the few entries that determine how it is parsed."""

from dataclasses import replace
from itertools import islice

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.options import ReadOptions
from rsr.base.table import ColumnKind, Encoding
from rsr.io.literals.missing_tokens import ALWAYS_MISSING_TOKENS, is_missing_token
from rsr.io.literals.numbers import DIGIT_CODE_PATTERN
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.values.conventions import detect_column_decimal_comma
from rsr.preprocessing.values.scanner import EntryScanner

_MAX_ENTRIES_PER_CATEGORY = 1000  # The categories are leading entries, non-numeric tokens and missing cells.


class ColumnSampler:
    def __init__(self, table: RawTable, options: ReadOptions) -> None:
        self._scanner = EntryScanner(table, replace(options, na=()))
        self._decimal_comma = options.decimal_comma
        # A chunk cannot resolve the column of `--na COL=TEXT`, so each possible TEXT is kept in every column.
        settings = [setting.split("=") for setting in options.missing_tokens]
        tokens = ("=".join(parts[start:]).strip() for parts in settings for start in range(len(parts)))
        self._missing_tokens = tuple(tokens)

    def sample_entries(self, column: RawColumn) -> tuple[IntArray, IntArray]:
        """Return the ascending indices of the entries of `column` to keep, and the row count that each represents.

        The rows of dropped tokens are added to a kept token, and those of dropped values to a kept value. This
        preserves the column's row count and its fraction of non-numeric tokens.
        """
        kind = self._scanner.infer_kind(column)
        row_counts = column.count_entries()
        selected = list(range(min(_MAX_ENTRIES_PER_CATEGORY, len(row_counts))))
        is_token = np.zeros(len(row_counts), bool)
        if kind == "nominal":
            missing_tokens = ALWAYS_MISSING_TOKENS.union(self._missing_tokens)
            texts = ((text or "").strip() for text in column.get_texts())
            selected += [index for index, text in enumerate(texts) if text in missing_tokens or is_missing_token(text)]
        else:
            for day_first in [False, True] if kind == "date" else [False]:
                representatives, token_indices = self._find_representative_entries(column, kind, day_first)
                selected += representatives
                is_token[token_indices] = True

        kept_entries = np.unique(np.array(selected, np.intp))
        kept_counts = row_counts[kept_entries]
        for is_in_category in (is_token, ~is_token):
            indices = np.flatnonzero(is_in_category[kept_entries])
            if len(indices):
                # The row count of a missing-value token is evidence, so it must stay exact.
                cells = (
                    (index, (column.get_entry_text(int(kept_entries[index])) or "").strip()) for index in indices[::-1]
                )
                target = next((index for index, text in cells if not is_missing_token(text)), indices[-1])
                kept_counts[target] += row_counts[is_in_category].sum() - kept_counts[indices].sum()
        return kept_entries, kept_counts

    def _find_representative_entries(
        self, column: RawColumn, kind: ColumnKind, day_first: bool
    ) -> tuple[list[int], list[int]]:
        """Return the indices of the entries that determine how `column` is parsed as `kind`, and of all its tokens.

        The former are some tokens and missing cells, the minimum, the maximum, a non-integer and a zero-padded code.
        """
        missing_tokens = self._missing_tokens
        decimal_comma = self._decimal_comma
        is_numeric_text = kind == "numeric" and column.stored_kind is None
        if decimal_comma is None and is_numeric_text:
            decimal_comma = detect_column_decimal_comma(column)
        scan = self._scanner.scan_column(column, kind, day_first, decimal_comma, missing_tokens=missing_tokens)
        encoding = Encoding(
            "", kind, missing_words=missing_tokens, day_first=day_first, decimal_comma=decimal_comma, unit=scan.unit
        )
        numbers = self._scanner.build_numeric_column(encoding, scan, column).numbers
        finite = np.where(np.isfinite(numbers), numbers, np.nan)
        token_indices = self._scanner.find_token_entries(scan, missing_tokens)
        is_missing = np.isnan(finite)
        is_missing[token_indices] = False

        indices = token_indices[:_MAX_ENTRIES_PER_CATEGORY]
        indices += np.flatnonzero(is_missing)[:_MAX_ENTRIES_PER_CATEGORY].tolist()
        if not np.isnan(finite).all():
            indices += [int(np.nanargmin(finite)), int(np.nanargmax(finite)), int((finite % 1 > 0).argmax())]
        if scan.has_codes:
            code_indices = (
                index
                for index, text in enumerate(column.get_texts())
                if DIGIT_CODE_PATTERN.fullmatch((text or "").strip())
            )
            indices += islice(code_indices, 1)
        return indices, token_indices
