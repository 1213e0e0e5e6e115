"""Parsed columns, and their conversion to codes with or without bins."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsr.base.arrays import BoolArray, FloatArray, IntArray, get_code_dtype
from rsr.base.table import WILDCARD, Attribute, Encoding, Label, format_number
from rsr.preprocessing.binning import CACHE_BLOCK_SIZE, Cuts, assign_bins
from rsr.preprocessing.binning.policy import is_continuous
lazy from rsr.preprocessing.binning.histogram import Histogram

type ParsedColumn = NominalColumn | NumericColumn


class ColumnNote(NamedTuple):
    """An inference about one column. The examples of all columns with the same template form one message."""

    template: str  # `{}` is replaced by the examples
    example: str


@dataclass(frozen=True, eq=False)
class NominalColumn:
    """A column of labels, in which None is the missing value."""

    encoding: Encoding
    codes: IntArray
    labels: tuple[Label, ...]  # distinct
    code_counts: IntArray | None = None  # see `RawColumn`
    note: ColumnNote | None = None

    def flag_missing_rows(self) -> BoolArray | None:
        """Return a mask of the missing rows, or None if there are none."""
        return self.codes == self.labels.index(None) if None in self.labels else None

    def count_distinct_values(self) -> int:
        return len(self.labels) - (None in self.labels)

    def take_rows(self, row_indices: IntArray) -> NominalColumn:
        return replace(self, codes=self.codes.take(row_indices))

    def find_mode(self, weights: IntArray | None = None) -> str | None:
        """Return the most frequent label under `weights`; the smallest one in a tie."""
        counts = np.bincount(self.codes, self.code_counts if weights is None else weights, len(self.labels)).tolist()
        candidates = [(-count, label) for count, label in zip(counts, self.labels, strict=True) if label is not None]
        return min(candidates)[1] if candidates else None

    def fill_missing(self, fill: str | float | None) -> NominalColumn:
        fill_label = format_number(fill, self.encoding.kind) if isinstance(fill, float) else fill
        labels = [fill_label if label is None else label for label in self.labels]
        code_by_label = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        codes = np.array([code_by_label[label] for label in labels], self.codes.dtype).take(self.codes)
        return replace(self, encoding=replace(self.encoding, fill=fill), codes=codes, labels=tuple(code_by_label))

    def encode_values(self, cuts: Cuts | None = None) -> tuple[Attribute, IntArray]:
        return Attribute(self.encoding, self.labels), self.codes


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A column of numbers, dates or times. A missing entry, a wildcard (`*`) and a token are NaN in `numbers`."""

    encoding: Encoding
    codes: IntArray | None  # the entry index of each row; None if each row is an entry
    numbers: FloatArray
    wildcard_indices: tuple[int, ...] = ()  # entry indices
    code_counts: IntArray | None = None  # see `RawColumn`
    tokens: Mapping[int, str] = field(default_factory=dict)  # by entry index; only in a batch of a discrete column
    missing_tokens: tuple[str, ...] = ()  # the missing-value tokens, such as NA, that occur in the column
    note: ColumnNote | None = None
    has_other_mark: bool = False  # whether a cell contradicts the decimal mark of a saved encoding

    @cached_property
    def is_continuous(self) -> bool:
        return is_continuous(self.numbers)

    @property
    def row_values(self) -> FloatArray:
        return self.expand_to_rows(self.numbers)

    def expand_to_rows[Scalar: np.generic](self, entry_values: NDArray[Scalar]) -> NDArray[Scalar]:
        return entry_values if self.codes is None else entry_values.take(self.codes)

    def _flag_missing_entries(self) -> BoolArray:
        is_missing: BoolArray = np.isnan(self.numbers)
        if self.wildcard_indices or self.tokens:
            is_missing[[*self.wildcard_indices, *self.tokens]] = False
        return is_missing

    def flag_missing_rows(self) -> BoolArray | None:
        """Return a mask of the missing rows, or None if there are none."""
        is_missing = self._flag_missing_entries()
        return self.expand_to_rows(is_missing) if is_missing.any() else None

    def count_distinct_values(self) -> int:
        ordered = np.sort(self.numbers[~np.isnan(self.numbers)])
        number_count = int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1 if len(ordered) else 0
        return number_count + len(self._entry_indices_by_token)

    @cached_property
    def _entry_indices_by_token(self) -> dict[Label, list[int]]:
        """The entries that are neither numbers nor missing, the wildcard first."""
        indices_by_token: dict[Label, list[int]] = (
            {WILDCARD: list(self.wildcard_indices)} if self.wildcard_indices else {}
        )
        for index, token in self.tokens.items():
            indices_by_token.setdefault(token, []).append(index)
        return indices_by_token

    def take_rows(self, row_indices: IntArray) -> NumericColumn:
        """Return the rows at `row_indices`. Unused entries are dropped, so that they do not affect fitted cuts."""
        row_entries = row_indices if self.codes is None else self.codes.take(row_indices)
        used_entries, codes = np.unique(row_entries, return_inverse=True)
        wildcards = tuple(np.flatnonzero(np.isin(used_entries, self.wildcard_indices)).tolist())
        token_indices = np.flatnonzero(np.isin(used_entries, list(self.tokens))).tolist() if self.tokens else []
        token_by_index = {index: self.tokens[int(used_entries[index])] for index in token_indices}
        return NumericColumn(self.encoding, codes, self.numbers.take(used_entries), wildcards, tokens=token_by_index)

    def _sum_entry_weights(self, weights: IntArray | None) -> IntArray | None:
        """Return the total of the row `weights` for each entry, or None if each entry is one unweighted row."""
        if self.codes is None:
            return weights
        return np.bincount(self.codes, self.code_counts if weights is None else weights, len(self.numbers)).astype(
            np.int64
        )

    def count_values(self, weights: IntArray | None = None) -> tuple[FloatArray, IntArray]:
        """Return the distinct numbers, ascending, and the row count of each under `weights`."""
        is_number = ~np.isnan(self.numbers)
        entry_weights = self._sum_entry_weights(weights)
        if entry_weights is None:
            return np.unique(self.numbers[is_number], return_counts=True)
        values, ranks = np.unique(self.numbers[is_number], return_inverse=True)
        return values, np.bincount(ranks, entry_weights[is_number]).astype(np.int64)

    def build_histogram(self, weights: IntArray | None = None) -> Histogram:
        return Histogram.build_from_numbers(self.numbers, self._sum_entry_weights(weights))

    def count_rows_per_bin(self, cuts: Cuts, weights: IntArray | None = None) -> IntArray:
        edges = (*cuts, math.inf)  # NaN sorts after all edges.
        entry_weights = self._sum_entry_weights(weights)
        if entry_weights is not None or len(self.numbers) < CACHE_BLOCK_SIZE:
            bin_indices = np.searchsorted(edges, self.numbers)
            return np.bincount(bin_indices, entry_weights, len(edges) + 1)[:-1].astype(np.int64)
        cumulative_counts: NDArray[np.int64] = np.zeros(len(edges), np.int64)
        for block in np.array_split(self.numbers, len(self.numbers) // CACHE_BLOCK_SIZE):
            block_counts: list[int] = [int(np.count_nonzero(block <= edge)) for edge in edges]
            cumulative_counts += block_counts
        return np.diff(cumulative_counts, prepend=0)

    def find_mode(self, weights: IntArray | None = None) -> float | None:
        """Return the most frequent number under `weights`; the smallest one in a tie."""
        values, counts = self.count_values(weights)
        return float(values[counts.argmax()]) if len(values) else None

    def fill_missing(self, fill: str | float | None) -> NumericColumn:
        if fill is None:
            return self
        numbers = np.where(self._flag_missing_entries(), float(fill), self.numbers)
        if math.isinf(float(fill)):  # JSON cannot store infinity as a number.
            fill = str(fill)
        return replace(self, encoding=replace(self.encoding, fill=fill), numbers=numbers)

    def encode_values(self, cuts: Cuts | None = None) -> tuple[Attribute, IntArray]:
        """Return the attribute and each row's code: its bin or, without `cuts`, the rank of its number."""
        encoding = self.encoding if cuts == self.encoding.cuts else replace(self.encoding, cuts=cuts)
        values, codes = _rank_numbers(self.numbers) if cuts is None else (np.empty(0), assign_bins(self.numbers, cuts))
        is_missing = self._flag_missing_entries()
        has_missing = bool(is_missing.any())
        token_labels = tuple(self._entry_indices_by_token) if self.wildcard_indices or self.tokens else ()
        attribute = Attribute(encoding, (*token_labels, None) if has_missing else token_labels, values)
        codes = codes.astype(get_code_dtype(attribute.value_count), copy=False)
        for code, token in enumerate(token_labels, attribute.numeric_code_count):
            codes[self._entry_indices_by_token[token]] = code
        if has_missing:
            codes[is_missing] = attribute.value_count - 1
        return attribute, self.expand_to_rows(codes)


def _rank_numbers(numbers: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the distinct `numbers`, ascending and without NaN, and the index of each number among them."""
    if len(numbers) <= 1000:  # The many short columns of a wide table are faster without NumPy's sort.
        values = np.array(sorted({number for number in numbers.tolist() if not math.isnan(number)}))
        return values, values.searchsorted(numbers)
    values, ranks = np.unique(numbers, return_inverse=True)
    return (values[:-1] if np.isnan(values[-1]) else values), ranks
