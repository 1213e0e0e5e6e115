"""Loading of saved results: the format and command checks, and the columns that a result chose."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from rsr.base.errors import InputError, UsageError
from rsr.base.options import MethodParameters
from rsr.io.column_names import ColumnResolver
from rsr.io.sources.file import Source
from rsr.rendering.result import SCHEMA_VERSION, TableResult
from rsr.roughsets.methods import DEFAULT_METHOD, METHODS, NEIGHBOURHOOD_PARAMETERS
from rsr.serialization.table import InvalidDocumentError, SavedTable, StoredResult, build_saved_table, convert_document

SavedResultSource = str | os.PathLike[str] | TableResult | dict[str, Any]
# The key that lists the chosen columns in the result of each command.
COLUMNS_KEY_BY_COMMAND = {"reduce": "reduct", "track": "reduct", "select": "selected", "rules": "attributes"}


def read_document[S, T](
    source: SavedResultSource, commands: tuple[str, ...], struct_type: type[S], build: Callable[[S], T]
) -> T:
    """Return `build` applied to the result in `source`, converted to `struct_type`.

    Raise InputError if the result is invalid, has a newer format, or was not written by one of `commands`.
    `build` rejects a result by raising InvalidDocumentError or UsageError.
    """
    source_name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the saved result"
    fix = _format_save_fix(commands)
    document: Any = source.to_dict() if isinstance(source, TableResult) else source
    if isinstance(source, str | os.PathLike):
        data = Source(source).read_bytes()
        try:
            document = json.loads(data)
        except (ValueError, RecursionError) as error:
            line_number = getattr(error, "lineno", None)
            raise InputError("this is not JSON, or it is truncated", fix, source_name, line_number) from None
    version = document.get("schema_version") if isinstance(document, dict) else None
    if type(version) is int and version > SCHEMA_VERSION:
        cause = f"this has format {version}, but this rsr reads up to {SCHEMA_VERSION}"
        raise InputError(cause, "Upgrade rsr.", source_name)
    if type(version) is not int or version < 1 or document.get("command") not in commands:
        raise InputError(f"this is not a result of 'rsr {'|'.join(commands)}'", fix, source_name)
    try:
        return build(convert_document(document, struct_type))
    except (InvalidDocumentError, UsageError) as error:
        cause = f"the file is corrupt ({str(error).rstrip('.')})"
        raise InputError(cause, _format_save_fix((document["command"],)), source_name) from None


def _format_save_fix(commands: tuple[str, ...]) -> str:
    """Return how to recreate a result that one of `commands` wrote."""
    if len(commands) > 1:
        return "Save it again: run the command that made it with --json."
    arguments = "show STATE" if commands[0] == "track" else "TABLE"
    return f"Save it again with 'rsr {commands[0]} {arguments} --json'."


class StoredParameters(msgspec.Struct, frozen=True):
    """The `parameters` of a result that apply to later tables."""

    weight: str | int | None = None
    epsilon: float | None = None
    radius: float | None = None
    scale: bool | int | None = None
    lambda_nominal: float | None = None
    lambda_numeric: float | None = None

    def __post_init__(self) -> None:
        MethodParameters(**msgspec.structs.asdict(self))  # Raises UsageError for a value out of range.


class StoredReduct(StoredResult, kw_only=True):
    """The result of a command in `COLUMNS_KEY_BY_COMMAND`. Only `reduce` and `track` store a `method`."""

    command: str
    method: str | None = None
    parameters: StoredParameters = msgspec.field(default_factory=StoredParameters)
    reduct: list[str] | None = None
    selected: list[str] | None = None
    attributes: list[str] | None = None

    def __post_init__(self) -> None:
        columns_key = COLUMNS_KEY_BY_COMMAND[self.command]
        if getattr(self, columns_key) is None:
            raise InvalidDocumentError(f"`{columns_key}` is missing")
        if columns_key != "reduct":
            self.method = None
        elif self.method not in METHODS:
            raise InvalidDocumentError(f"`method` {self.method!r} is unknown")


@dataclass(frozen=True)
class SavedReduct:
    """The columns that a result chose: a reduct, a selection, or the attributes of rules."""

    reduct: list[str]
    table: SavedTable
    relation_method: str | None  # None if the method uses a partition.
    relation_parameters: MethodParameters
    weight_column: str | None  # The column of --weight.


def read_reduct(source: SavedResultSource) -> SavedReduct:
    """Return the chosen columns and the table description of the result in `source`."""
    return read_document(source, tuple(COLUMNS_KEY_BY_COMMAND), StoredReduct, build_saved_reduct)


def build_saved_reduct(document: StoredReduct) -> SavedReduct:
    """Return the chosen columns and the table description in `document`."""
    method = METHODS[document.method or DEFAULT_METHOD]
    table = build_saved_table(document)
    relation_values = {name: getattr(document.parameters, name) for name in NEIGHBOURHOOD_PARAMETERS}
    return SavedReduct(
        reduct=getattr(document, COLUMNS_KEY_BY_COMMAND[document.command]),
        table=table,
        relation_method=None if method.relation == "partition" else method.name,
        relation_parameters=MethodParameters(**relation_values),
        weight_column=_find_weight_column(document, table.names),
    )


def _find_weight_column(document: StoredReduct, column_names: list[str]) -> str | None:
    """Return the item of `column_names` that the `weight` parameter of `document` selects, or None."""
    weight = document.parameters.weight
    if weight is None:
        return None
    names = ColumnResolver(column_names)
    # Format 1 does not store the column order, so a position cannot be resolved there.
    column_index = names.find_name(str(weight)) if document.reading is None else names.resolve_column(weight)
    return None if column_index is None else column_names[column_index]
