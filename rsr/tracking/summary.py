"""The summary of a state file: its columns, its reduct, and the metrics that each update maintains."""

import json
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import msgspec

from rsr.base.options import FileOptions
from rsr.base.table import AttributeIndices
from rsr.rendering.result import convert_to_builtins
from rsr.roughsets.methods import METHODS, Method, Relation, resolve_relation
from rsr.roughsets.recount import Recount
from rsr.serialization.table import InvalidDocumentError, SavedTable, convert_document
from rsr.tracking.index import HashIndex
from rsr.tracking.records import ColumnRole, TrackedColumn
from rsr.tracking.store import CorruptStateError

type WitnessPairs = dict[str, list[list[int]]]  # Pairs of row ids for each attribute; see the module `witnesses`.


class StoredRecount(msgspec.Struct):
    """The stored form of a `Recount`."""

    positive_weight: int = msgspec.field(name="positive")
    block_sizes: dict[int, int]
    class_sizes: dict[int, int]


# `StateFile` stores each of these keys of `layout` that is true as an empty blob, numbered from 1 in this order.
LAYOUT_FLAGS = ("has_footer", "has_escapes")


class StateSummary(msgspec.Struct):
    """The part of a state that every command reads. Add no stored key: rsr 0.2.0 rejects an unknown one."""

    method_name: str
    parameters: dict[str, Any]  # The parameters of the relation.
    layout: dict[str, Any]  # The `FileOptions` of the first table.
    options: dict[str, Any]  # The `ReadOptions` for later tables.
    columns: list[TrackedColumn]
    row_count: int = msgspec.field(default=0, name="rows")
    boundary_row_count: int = msgspec.field(default=0, name="boundary")  # Under all attributes.
    core: list[str] = msgspec.field(default_factory=list)

    reduct: list[str] = msgspec.field(default_factory=list)
    preserves: str = ""
    is_reduct: bool = False  # As verified by the last update.
    lower_bound: int = 0  # From the first search, while its proof remains valid.
    stored_recount: StoredRecount | None = msgspec.field(default=None, name="recount")
    shuffled_dependency: float | None = None  # The chance dependency, if the relation is not a partition.
    # The rows that leave the positive region without each attribute of the reduct.
    positive_region_losses: dict[str, int] = msgspec.field(default_factory=dict, name="losses")
    witnesses: WitnessPairs = msgspec.field(default_factory=dict)

    # The digests of the latest batches, each with 1 if it was added or -1 if it was removed.
    batch_signs: dict[str, int] = msgspec.field(default_factory=dict, name="batches")

    record_count: int = msgspec.field(default=0, name="stored")  # Includes removed rows.
    log_blob_count: int = msgspec.field(default=0, name="log_blobs")
    indexes: list[HashIndex] = msgspec.field(default_factory=list)  # The reduct's blocks, then near-duplicate rows.
    has_neighbours: bool = False

    def __post_init__(self) -> None:
        if self.method_name not in METHODS:
            raise InvalidDocumentError(f"`method_name` {self.method_name!r} is unknown")

    @property
    def recount(self) -> Recount | None:
        """The group-by counts of the reduct's blocks, or None if the relation is not a partition."""
        stored = self.stored_recount
        if stored is None:
            return None
        return Recount(stored.positive_weight, Counter(stored.block_sizes), Counter(stored.class_sizes))

    @recount.setter
    def recount(self, recount: Recount | None) -> None:
        if recount is None:
            self.stored_recount = None
        else:
            self.stored_recount = StoredRecount(recount.positive, recount.block_sizes, recount.class_sizes)

    @property
    def method(self) -> Method:
        """The reduction method that `method_name` identifies."""
        return METHODS[self.method_name]

    @property
    def relation(self) -> Relation:
        """The relation under the missing-value policy, even if no current row has a missing cell."""
        return resolve_relation(self.method.relation, self.options["missing"])

    @property
    def decisions(self) -> list[str]:
        """The names of the decision columns."""
        return self.get_column_names("decision")

    @property
    def is_row_discerning(self) -> bool:
        """Whether the reduct must discern all distinct rows, and not only the classes."""
        return self.method.preserves_distinct_rows or not self.decisions

    @property
    def full_dependency(self) -> float:
        """The dependency of all attributes; 1 for an empty table."""
        return (self.row_count - self.boundary_row_count) / self.row_count if self.row_count else 1.0

    @property
    def dependency(self) -> float:
        """The dependency of the reduct."""
        return self.recount.positive / self.row_count if self.recount and self.row_count else self.full_dependency

    @property
    def chance_dependency(self) -> float | None:
        """The expected dependency of the reduct on shuffled decisions, or None without a decision or rows."""
        if not self.decisions or not self.row_count:
            return None
        return self.recount.chance_dependency if self.recount else self.shuffled_dependency

    def get_column_names(self, role: ColumnRole = "attribute") -> list[str]:
        """Return the names of the columns with `role`, in table order."""
        return [column.name for column in self.columns if column.role == role]

    def get_attribute_indices(self, names: list[str]) -> AttributeIndices:
        """Return the ascending indices of the attributes `names`."""
        requested_names = set(names)
        return tuple(index for index, name in enumerate(self.get_column_names()) if name in requested_names)

    @property
    def saved_table(self) -> SavedTable:
        """The table description with which later batches are read."""
        encodings = {column.name: column.encoding for column in self.columns if column.role != "left out"}
        return SavedTable(
            layout=FileOptions(**self.layout),
            names=[column.name for column in self.columns],
            candidates=self.get_column_names(),
            decisions=self.decisions,
            ignored=self.get_column_names("left out"),
            options=self.options,
            encodings=encodings,
        )

    def serialize_json(self) -> bytes:
        """Return the summary as JSON."""
        document = convert_to_builtins(self)
        for key in LAYOUT_FLAGS:
            document["layout"].pop(key, None)
        return json.dumps(document).encode()


def parse_summary(data: bytes, version: int) -> StateSummary:
    """Return the summary in the JSON `data` of the state format `version`. Raise CorruptStateError if it is invalid."""
    try:
        document = json.loads(data)
        if version == 1:
            return _convert_format_1(document)
        return convert_document(document, StateSummary, strict=False)
    except (json.JSONDecodeError, UnicodeDecodeError, InvalidDocumentError) as error:
        raise CorruptStateError(f"invalid summary: {error}") from None


class _Format1Summary(msgspec.Struct):
    """The keys of format 1 from which those of format 2 are derived."""

    method: str
    row_count: int = msgspec.field(name="rows")
    options: dict[str, Any]
    indexes: list[dict[str, Any]]


def _convert_format_1(document: dict[str, Any]) -> StateSummary:
    """Return the summary in the format 1 `document`. `repair.upgrade_summary` must then complete it."""
    legacy = convert_document(document, _Format1Summary)
    has_header = legacy.options.pop("header", True)
    upgraded_keys = {
        "method_name": legacy.method,
        "options": legacy.options,
        # Batches for a table with a header may have any layout; without one, columns are matched by position.
        "layout": {"header": None if has_header else False},
        "indexes": [index | {"section": index.get("shelf")} for index in legacy.indexes],
        "has_neighbours": legacy.row_count > 0 and not legacy.indexes,
    }
    summary = convert_document(document | upgraded_keys, StateSummary, strict=False)
    for column in summary.columns:
        fill = column.encoding.fill
        if isinstance(fill, float) and math.isinf(fill):  # Format 2 stores infinity as a string.
            column.encoding = replace(column.encoding, fill=str(fill))
    return summary
