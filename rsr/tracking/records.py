"""The columns of a tracked table, and its rows as fixed-width records. A stored code never changes its meaning."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from rsr.base.arrays import FloatArray, IntArray, get_code_dtype, mix_hash_bits
from rsr.base.table import WILDCARD, Attribute, DecisionTable, Encoding, Label, format_number
from rsr.io.literals.numbers import DIGIT_CODE_PATTERN, PLAIN_NUMBER_PATTERN
from rsr.preprocessing.binning import assign_bins
from rsr.preprocessing.decisions import combine_decisions
from rsr.preprocessing.values.column import NominalColumn, NumericColumn, ParsedColumn
from rsr.preprocessing.values.labels import compute_label_key

type Records = NDArray[np.void]  # A structured array with one field per column.
type ColumnRole = Literal["attribute", "decision", "left out"]

# Two NaN bit patterns.
_MISSING_BITS = np.uint64(0x7FF8000000000000)
_WILDCARD_BITS = np.uint64(0x7FF8000000000001)
_ROWS_PER_SLICE = 1 << 14  # A slice of this size fits in the CPU cache.


class RecordNotFoundError(Exception):
    """The row `row_index` of a batch equals no tracked row."""

    def __init__(self, row_index: int) -> None:
        self.row_index = row_index


class TrackedColumn(msgspec.Struct):
    """A column whose stored cells are indices into `labels`, or the bits of float64 values if `labels` is None.

    A column with the role "left out" stores digests, which only select among otherwise equal rows in a removal.
    """

    encoding: Encoding
    role: ColumnRole
    labels: list[Label] | None = None
    # The minimum and maximum of the values to which the cuts were fitted; empty if there were none.
    fitted_range: list[float] = msgspec.field(default_factory=list, name="span")
    # The column was added with missing cells, so `--missing drop` does not apply to it.
    is_drop_exempt: bool = msgspec.field(default=False, name="keeps_gaps")

    @classmethod
    def create_from_parsed(
        cls, parsed: ParsedColumn, attribute: Attribute, role: ColumnRole, is_binned: bool
    ) -> TrackedColumn:
        """Return the column for `parsed`. If `is_binned`, a numeric column without cuts stores labels."""
        is_discrete = is_binned and attribute.encoding.cuts is None
        if not isinstance(parsed, NumericColumn) or is_discrete:
            return cls(attribute.encoding, role, labels=[])
        finite_numbers = parsed.numbers[np.isfinite(parsed.numbers)]
        fitted_range = [float(finite_numbers.min()), float(finite_numbers.max())] if len(finite_numbers) else []
        return cls(attribute.encoding, role, fitted_range=fitted_range)

    @property
    def name(self) -> str:
        return self.encoding.name

    def has_missing_or_wildcard(self, cells: IntArray) -> bool:
        """Return whether `labels`, or else the stored `cells`, include a missing cell or a wildcard."""
        if self.labels is None:
            return bool(np.isin(cells, (_MISSING_BITS, _WILDCARD_BITS)).any())
        return not {None, WILDCARD}.isdisjoint(self.labels)

    def has_missing(self, cells: IntArray) -> bool:
        """Return whether one of the stored `cells` is missing."""
        if self.labels is None:
            return bool((cells == _MISSING_BITS).any())
        return None in self.labels and bool((cells == self.labels.index(None)).any())

    def encode_cells(self, parsed: ParsedColumn) -> IntArray:
        """Return the stored cells for `parsed`, and append its new labels to `labels`."""
        if isinstance(parsed, NumericColumn) and self.labels is None and not parsed.tokens:
            numbers = parsed.numbers + 0.0  # Normalizes -0.0 to 0.0.
            bits = np.where(np.isnan(numbers), _MISSING_BITS, numbers.view(np.uint64))
            bits[list(parsed.wildcard_indices)] = _WILDCARD_BITS
            return parsed.expand_to_rows(bits)
        attribute, codes = parsed.encode_values()
        keys = [compute_label_key(label, self.encoding) for label in attribute.labels]
        if self.labels is None:
            return np.array(list(map(compute_label_digest, keys)), np.uint64).take(codes)
        codes_by_label = {label: code for code, label in enumerate(self.labels)}
        stored_codes = [codes_by_label.setdefault(key, len(codes_by_label)) for key in keys]
        self.labels = list(codes_by_label)
        return np.array(stored_codes, get_code_dtype(len(self.labels))).take(codes)

    def count_out_of_range(self, cells: IntArray) -> int:
        """Return the number of stored `cells` outside `fitted_range`; 0 for a column without cuts."""
        if self.encoding.cuts is None or not self.fitted_range:
            return 0
        minimum, maximum = self.fitted_range
        numbers = cells.view(float)
        return int(np.count_nonzero((numbers < minimum) | (numbers > maximum)))

    def decode_cells(self, cells: IntArray) -> tuple[Attribute, IntArray]:
        """Return the attribute and codes for the stored `cells`. Only codes of unbinned numbers depend on the rows."""
        if self.labels is not None:
            return Attribute(self.encoding, tuple(self.labels)), cells
        numbers: FloatArray = cells.view(float)
        if self.encoding.cuts is None:
            wildcard_indices = tuple(np.flatnonzero(cells == _WILDCARD_BITS).tolist())
            return NumericColumn(self.encoding, None, numbers, wildcard_indices).encode_values()
        has_nan = bool(np.isnan(numbers).any())
        attribute = Attribute(self.encoding, (WILDCARD, None) if has_nan else ())
        codes = assign_bins(numbers, self.encoding.cuts).astype(get_code_dtype(attribute.value_count))
        if has_nan:
            codes[cells == _WILDCARD_BITS] = attribute.numeric_code_count
            codes[cells == _MISSING_BITS] = attribute.numeric_code_count + 1
        return attribute, codes

    def decode_as_nominal(self, cells: IntArray) -> NominalColumn:
        """Return the stored `cells` as a nominal column, in which each bin is a label."""
        attribute, codes = self.decode_cells(cells)
        return NominalColumn(replace(self.encoding, cuts=None), codes, tuple(attribute.labels))


def compute_label_digest(key: Label) -> int:
    """Return a 64-bit digest of `key`. That of a number is its float64 bits, as in a column with only numbers."""
    if key is None:
        return int(_MISSING_BITS)
    if key == WILDCARD:
        return int(_WILDCARD_BITS)
    is_number = PLAIN_NUMBER_PATTERN.fullmatch(key) and not DIGIT_CODE_PATTERN.fullmatch(key)
    if is_number and math.isfinite(float(key)) and format_number(float(key)) == key:
        return int(np.float64(key).view(np.uint64))
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())


def build_record_dtype(columns: Sequence[TrackedColumn]) -> np.dtype[Any]:
    """Return the structured dtype with the narrowest unsigned field for each of `columns`."""
    widths = [8 if column.labels is None else get_code_dtype(len(column.labels)).itemsize for column in columns]
    return np.dtype([(f"f{index}", f"<u{width}") for index, width in enumerate(widths)])


def pack_records(columns: Sequence[TrackedColumn], column_cells: Sequence[IntArray]) -> Records:
    """Return one record per row of `column_cells`, which has the stored cells of each of `columns`."""
    records = np.empty(len(column_cells[0]), build_record_dtype(columns))
    for start in range(0, len(records), _ROWS_PER_SLICE):
        row_slice = slice(start, start + _ROWS_PER_SLICE)
        for index, cells in enumerate(column_cells):
            records[row_slice][f"f{index}"] = cells[row_slice]
    return records


def unpack_records(records: Records) -> list[IntArray]:
    """Return a view of the stored cells of each column of `records`."""
    return [records[name] for name in records.dtype.names or ()]


def decode_records(columns: Sequence[TrackedColumn], records: Records) -> DecisionTable:
    """Return the decision table with the attributes and decisions of `records`."""
    columns_with_cells = list(zip(columns, unpack_records(records), strict=True))
    attributes = [column.decode_cells(cells) for column, cells in columns_with_cells if column.role == "attribute"]
    decisions = [column.decode_cells(cells) for column, cells in columns_with_cells if column.role == "decision"]
    if not decisions:
        return DecisionTable.create_from_columns(attributes, len(records), None, None)
    decision, classes = combine_decisions(decisions)
    return DecisionTable.create_from_columns(attributes, len(records), decision, np.ascontiguousarray(classes))


def view_as_bytes(records: Records) -> Records:
    """Return an unstructured view of `records`, which NumPy copies much faster than separate fields."""
    return records.view(f"V{records.dtype.itemsize}")


def take_records(records: Records, indices: IntArray) -> Records:
    return view_as_bytes(records).take(indices).view(records.dtype)


def concatenate_records(stored: Records, batch: Records) -> Records:
    """Return `stored` followed by `batch`, in the dtype of `batch`, which may have wider fields."""
    widened = stored.astype(batch.dtype, copy=False)
    return np.concatenate([view_as_bytes(widened), view_as_bytes(batch)]).view(batch.dtype)


def match_records(stored: Records, batch: Records) -> IntArray:
    """Return for each record of `batch` the index of the first equal record in `stored` that is not yet matched.

    Raise RecordNotFoundError for the first record without a match.
    """
    batch_keys = view_as_bytes(batch).tolist()
    stored_keys = view_as_bytes(stored.astype(batch.dtype, copy=False)).tolist()
    indices_by_key: dict[bytes, list[int]] = {key: [] for key in batch_keys}
    for index, key in enumerate(stored_keys):
        if key in indices_by_key:
            indices_by_key[key].append(index)
    unmatched_indices = {key: iter(indices) for key, indices in indices_by_key.items()}
    matches = np.array([next(unmatched_indices[key], -1) for key in batch_keys], np.intp)
    if (matches < 0).any():
        raise RecordNotFoundError(int(matches.argmin()))
    return matches


def compute_batch_digest(records: Records) -> str:
    """Return a digest of `records` that is independent of their order and field widths."""
    hash_sum = 0
    for start in range(0, len(records), _ROWS_PER_SLICE):
        record_slice = records[start : start + _ROWS_PER_SLICE]
        hashes: IntArray = np.ones(len(record_slice), np.uint64)
        for cells in unpack_records(record_slice):
            hashes = mix_hash_bits(hashes + cells.astype(np.uint64))
        hash_sum += int(hashes.sum())
    return f"{hash_sum % (1 << 64):016x}"
