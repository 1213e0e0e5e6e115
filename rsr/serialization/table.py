"""Serialization of the table description in a saved result, with which later tables are read in the same way.

The fields of the `Stored*` classes are stored keys. To rename one, give it `msgspec.field(name="stored_key")`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from typing import Any, TypedDict

import msgspec

from rsr.base.errors import UsageError
from rsr.base.options import FileOptions, ReadOptions
from rsr.base.table import ColumnKind, Encoding
from rsr.drift.baseline import FiniteFloat
from rsr.io.raw_table import SavedLayout
from rsr.preprocessing.binning import Cuts
from rsr.preprocessing.column_options import resolve_missing_tokens
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.seen_values import SeenValues, collect_seen_values


class InvalidDocumentError(ValueError):
    """A saved document fails validation."""


def convert_document[T](document: object, struct_type: type[T], strict: bool = True) -> T:
    """Return the decoded JSON `document` as a `struct_type`, or raise InvalidDocumentError with the invalid key.

    `strict=False` also accepts numbers in another representation, such as integer keys stored as strings.
    """
    try:
        return msgspec.convert(document, struct_type, strict=strict)
    except UnicodeEncodeError as error:
        raise InvalidDocumentError(f"{error.object!r} is not valid Unicode") from None
    except msgspec.ValidationError as error:
        # msgspec wraps every TypeError and ValueError of a `__post_init__`, including those from bugs.
        if error.__cause__ is None or isinstance(error.__cause__, InvalidDocumentError | UsageError):
            raise InvalidDocumentError(str(error)) from None
        raise error.__cause__ from None


def validate_cuts(cuts_by_column: Mapping[str, Sequence[float]]) -> None:
    """Raise InvalidDocumentError unless each column's cuts in `cuts_by_column` are strictly ascending."""
    for name, cuts in cuts_by_column.items():
        if any(lower >= upper for lower, upper in pairwise(cuts)):
            raise InvalidDocumentError(f"the `cuts` of column {name!r} are not ascending")


class StoredLayout(TypedDict, total=False):
    """The stored fields of `FileOptions`. Add no key here: rsr 0.2.0 rejects a layout with an unknown key."""

    format: str | None
    header: bool | None
    delimiter: str | None
    encoding: str | None
    sheet: str | int | None
    skip_rows: list[int] | None
    skipped_checksums: list[int]


class StoredReadOptions(TypedDict, total=False):
    """The fields of `ReadOptions` that apply to every column, including one that the saved table lacked."""

    na: list[str]
    dates: str | None
    decimal: str | None
    case_sensitive: bool | int | None
    keep_ids: bool | int | None
    bins: str | int | None
    binning: str | None


class StoredColumnFormat(msgspec.Struct, kw_only=True):
    """The fields of `Encoding` that several columns can share. Format 1 lacks those with a default."""

    kind: ColumnKind
    verbatim: bool
    fold_case: bool
    missing_words: tuple[str, ...]
    day_first: bool | None
    fill: str | float | None
    decimal_comma: bool | None = None
    unit: str | None = None
    continuous: bool = False
    exact_numbers: bool = False
    program_gaps: bool = False

    def __post_init__(self) -> None:
        if self.kind == "nominal":
            is_valid_fill = not isinstance(self.fill, float)
        elif isinstance(self.fill, float):
            is_valid_fill = not math.isnan(self.fill)
            self.fill = str(self.fill) if math.isinf(self.fill) else self.fill  # Format 1 stored a bare Infinity.
        else:
            is_valid_fill = self.fill in (None, "inf", "-inf")
        if not is_valid_fill:
            raise InvalidDocumentError(f"`fill` {self.fill!r} is invalid for a {self.kind} column")

    def create_encoding(self, name: str, cuts: Cuts | None) -> Encoding:
        """Return the encoding of the column `name`, which has this format and is binned at `cuts`."""
        format_fields = {key: getattr(self, key) for key in StoredColumnFormat.__struct_fields__}
        return Encoding(name=name, cuts=cuts, **format_fields)


class StoredEncoding(StoredColumnFormat, kw_only=True):
    """An item of `encodings`."""

    name: str
    cuts: tuple[FiniteFloat, ...] | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "nominal" and self.cuts is not None:
            raise InvalidDocumentError(f"the nominal column {self.name!r} has `cuts`")
        validate_cuts({self.name: self.cuts or ()})


class StoredColumnGroup(StoredColumnFormat, kw_only=True):
    """An item of `reading.columns`: the columns that share one format. Their cuts are in `table.bins`."""

    names: list[str]


class StoredSeenValues(msgspec.Struct):
    """A value of `reading.seen_values`."""

    fingerprints: frozenset[str] | None
    number_formats: tuple[str, ...]


class StoredReading(msgspec.Struct):
    """The `reading` of a result."""

    layout: StoredLayout
    names: list[str]
    options: StoredReadOptions
    columns: list[StoredColumnGroup]
    has_footer: bool = False
    has_escapes: bool = False
    seen_values: dict[str, StoredSeenValues] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        options: dict[str, Any] = {**self.layout, **self.options}
        ReadOptions(**options)  # Raises UsageError for an invalid value.


class StoredTableSummary(msgspec.Struct):
    """The `table` of a result. Format 1 lacks `decisions`."""

    attributes: list[str]
    decision: str | None
    ignored: list[str]
    bins: dict[str, tuple[FiniteFloat, ...]]
    missing: str
    decisions: list[str] | None = None

    def __post_init__(self) -> None:
        ReadOptions(missing=self.missing)  # Raises UsageError for an unknown policy.
        validate_cuts(self.bins)


class StoredResult(msgspec.Struct, kw_only=True):
    """The keys that every saved result has. Format 1 lacks `reading`."""

    table: StoredTableSummary
    encodings: list[StoredEncoding]
    reading: StoredReading | None = None


@dataclass(frozen=True)
class SavedTable:
    """The layout, column roles and encodings of the table from which a result was computed."""

    layout: FileOptions  # All fields are None in format 1.
    names: list[str]  # All columns, in table order except in format 1.
    candidates: list[str]
    decisions: list[str]
    ignored: list[str]
    options: dict[str, Any]  # Keyword arguments of `ReadOptions`.
    encodings: dict[str, Encoding]  # Candidates and decisions; in format 1, only the result's columns.
    cuts: dict[str, Cuts] = field(default_factory=dict)  # Every binned column.
    seen_values: dict[str, SeenValues] = field(default_factory=dict)  # The result's non-continuous columns.

    @property
    def saved_layout(self) -> SavedLayout:
        """The layout and column names with which a file reader locates the header and rows of a later table."""
        numeric_names = frozenset(name for name, encoding in self.encodings.items() if encoding.kind != "nominal")
        return SavedLayout(self.layout, self.names, numeric_names)


def build_saved_table(document: StoredResult) -> SavedTable:
    """Return the table description in `document`, with defaults for the keys that format 1 lacks."""
    table = document.table
    decisions = table.decisions
    if decisions is None:
        decisions = [] if table.decision is None else [table.decision]
    reading = document.reading
    if reading is None:
        names = [*table.ignored, *table.attributes, *decisions]
        reading = StoredReading(layout={}, names=names, options={}, columns=[])

    encodings = {}
    for group in reading.columns:
        for name in group.names:
            encodings[name] = group.create_encoding(name, table.bins.get(name))
    for stored in document.encodings:
        encodings[stored.name] = stored.create_encoding(stored.name, stored.cuts)
    seen_values = {
        name: SeenValues(encodings[name], values.fingerprints, values.number_formats)
        for name, values in reading.seen_values.items()
        if name in encodings
    }
    return SavedTable(
        layout=FileOptions(**reading.layout, has_footer=reading.has_footer, has_escapes=reading.has_escapes),
        names=reading.names,
        candidates=table.attributes,
        decisions=decisions,
        ignored=table.ignored,
        options={**reading.options, "missing": table.missing},
        encodings=encodings,
        cuts=table.bins,
        seen_values=seen_values,
    )


def serialize_reading(
    layout: FileOptions, names: Sequence[str], options: ReadOptions, encodings: Iterable[Encoding]
) -> dict[str, Any]:
    """Return the `reading` of a result whose table has the columns `names` and was read with `layout` and `options`.

    Columns whose `encodings` differ only in name and cuts share one item of `columns`.
    """
    format_keys = StoredColumnFormat.__struct_fields__
    get_format_values = attrgetter(*format_keys)
    groups: dict[tuple[Any, ...], dict[str, Any]] = {}
    for encoding in encodings:
        format_values = get_format_values(encoding)
        if format_values not in groups:
            groups[format_values] = {"names": [], **_serialize_fields(encoding, format_keys)}
        groups[format_values]["names"].append(encoding.name)
    stored_options = _serialize_fields(options, StoredReadOptions.__annotations__)
    shared_missing_tokens, _ = resolve_missing_tokens(options, names)  # Per-column tokens are stored in `columns`.
    stored_options["na"] = list(shared_missing_tokens)
    return {
        "layout": _serialize_fields(layout, StoredLayout.__annotations__),
        "has_footer": layout.has_footer,
        **({"has_escapes": True} if layout.has_escapes else {}),
        "names": list(names),
        "options": stored_options,
        "columns": list(groups.values()),
    }


def build_reading(dataset: Dataset) -> dict[str, Any]:
    """Return the layout, options and column encodings of `dataset`, as a saved result stores them."""
    encodings = [column.encoding for column in (*dataset.conditions, *dataset.decisions)]
    return serialize_reading(dataset.source.file_options, dataset.source.names, dataset.options, encodings)


def build_saved_reading(dataset: Dataset, encodings: Sequence[Encoding]) -> dict[str, Any]:
    """Return `build_reading(dataset)` with the seen values of the columns in `encodings`, which have fitted cuts."""
    columns = {column.encoding.name: column for column in (*dataset.conditions, *dataset.decisions)}
    seen_values = {
        encoding.name: serialize_seen_values(seen)
        for encoding in encodings
        if (seen := collect_seen_values(columns[encoding.name], encoding, is_key=not dataset.decisions))
    }
    return {**build_reading(dataset), "seen_values": seen_values}


def serialize_seen_values(seen_values: SeenValues) -> dict[str, Any]:
    """Return `seen_values` as a value of `reading.seen_values`."""
    fingerprints = None if seen_values.fingerprints is None else sorted(seen_values.fingerprints)
    return {"fingerprints": fingerprints, "number_formats": list(seen_values.number_formats)}


def _serialize_fields(record: object, keys: Iterable[str]) -> dict[str, Any]:
    """Return the attributes `keys` of `record` as a dictionary, with tuples converted to lists."""
    values = {key: getattr(record, key) for key in keys}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}
