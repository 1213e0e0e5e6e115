"""The base classes of results. The fields of a result are the keys of its JSON document."""

import json
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from operator import methodcaller
from typing import Any, ClassVar

import msgspec
lazy import pandas

from rsr.base.table import DECISION_SEPARATOR, Encoding
from rsr.rendering.page import HtmlPage, Page

SCHEMA_VERSION = 2
_SCALAR_TYPES = (str, int, float, type(None))

type FrameColumns = dict[str, list[Any]]


def declare_optional_field() -> Any:
    """Return a dataclass field that defaults to None and is omitted from the JSON document while it is None."""
    return field(default=None, metadata={"optional": True})


def convert_to_builtins(value: Any) -> Any:
    """Return `value` with dataclasses converted to dictionaries and tuples to lists, recursively."""
    if isinstance(value, _SCALAR_TYPES):
        return value
    if isinstance(value, dict):
        return {key: convert_to_builtins(item) for key, item in value.items()}
    if isinstance(value, msgspec.Struct):
        return msgspec.to_builtins(value, enc_hook=methodcaller("item"))  # The hook converts NumPy scalars.
    if isinstance(value, list | tuple):
        if value and isinstance(value[0], _SCALAR_TYPES):
            return list(value)
        return [convert_to_builtins(item) for item in value]
    document = {}
    for record_field in fields(value):
        item = getattr(value, record_field.name)
        if item is not None or not record_field.metadata.get("optional"):
            document[record_field.name] = convert_to_builtins(item)
    return document


def convert_to_columns(record_type: Any, records: Sequence[Any]) -> FrameColumns:
    """Return `records` as one column per field of the dataclass `record_type`."""
    field_names = [record_field.name for record_field in fields(record_type)]
    return {name: [getattr(record, name) for record in records] for name in field_names}


@dataclass(frozen=True, kw_only=True)
class TableSummary:
    rows: int
    attributes: list[str]
    decision: str | None  # the decision names, joined, as in `y1 | y2`
    decisions: list[str]
    ignored: list[str]
    bins: dict[str, list[float]]
    missing: str

    @classmethod
    def create_from_encodings(
        cls,
        rows: int,
        attributes: list[str],
        decision: str | Sequence[str] | None,
        ignored: list[str],
        encodings: Iterable[Encoding],
        missing: str,
    ) -> TableSummary:
        """Return a summary whose bins are the cuts of `encodings`."""
        bins = {encoding.name: list(encoding.cuts) for encoding in encodings if encoding.cuts is not None}
        decisions = [decision] if isinstance(decision, str) else list(decision or ())
        return cls(
            rows=rows,
            attributes=attributes,
            decision=DECISION_SEPARATOR.join(decisions) if decisions else None,
            decisions=decisions,
            ignored=ignored,
            bins=bins,
            missing=missing,
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The base of all results: notes on automatic choices, timings, and conversions for output."""

    command: ClassVar[str]
    repr_fields: ClassVar[tuple[str, ...]]  # the fields that `repr` shows
    notes: list[str]
    timings: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        """Return the document that the command prints with `--json`."""
        body = convert_to_builtins(self)
        trailing_fields = {key: body.pop(key) for key in ("notes", "timings")}
        return {"schema_version": SCHEMA_VERSION, "command": self.command, **body, **trailing_fields}

    def to_json(self) -> str:
        """Return `to_dict()` as JSON text."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_frame(self) -> pandas.DataFrame:
        """Return the result's main table as a pandas DataFrame."""
        return pandas.DataFrame(self.build_frame_columns())

    def build_frame_columns(self) -> FrameColumns:
        """Return the columns of `to_frame()`, as plain lists."""
        raise NotImplementedError

    def render_to_page(self, page: Page) -> None:
        """Render the result to `page` with the view of its command."""
        raise NotImplementedError

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={_abbreviate_value(getattr(self, name))}" for name in self.repr_fields)
        return f"{type(self).__name__}({arguments})"

    def _repr_html_(self) -> str:
        page = HtmlPage()
        self.render_to_page(page)
        for note in self.notes:
            page.add_line(f"Note: {note}")
        return page.render_html()


@dataclass(frozen=True, kw_only=True, repr=False)
class TableResult(Result):
    """A result computed from one table."""

    table: TableSummary


def _abbreviate_value(value: Any) -> str:
    if isinstance(value, float):
        return repr(round(value, 6))
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        if not isinstance(next(iter(items), None), _SCALAR_TYPES):
            return f"<{len(value):,}>"
    return reprlib.Repr(maxlist=12, maxstring=40).repr(value)
