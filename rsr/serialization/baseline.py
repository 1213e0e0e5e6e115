"""Loading and validation of the saved result with which `check` compares a batch."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from rsr.drift.baseline import Baseline, ColumnProfile, CountTable, FiniteFloat
from rsr.serialization.documents import (
    COLUMNS_KEY_BY_COMMAND,
    SavedReduct,
    SavedResultSource,
    StoredReduct,
    build_saved_reduct,
    read_document,
)
from rsr.serialization.table import InvalidDocumentError, validate_cuts


class StoredCheckReference(StoredReduct, kw_only=True):
    """A result with the additional keys that `check` reads."""

    baseline: Baseline | None = msgspec.field(default=None, name="gate_baseline")
    dependency: FiniteFloat | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baseline is not None:
            _validate_baseline(self.baseline)


@dataclass(frozen=True)
class CheckReference:
    """The columns, baseline and dependency with which `check` compares a batch."""

    saved_reduct: SavedReduct
    baseline: Baseline | None  # None in format 1 and for `track`.
    dependency: float | None  # None for `select` and `rules`.
    epsilon: float


def read_check_reference(source: SavedResultSource) -> CheckReference:
    """Return the check reference of the result in `source`."""
    return read_document(source, tuple(COLUMNS_KEY_BY_COMMAND), StoredCheckReference, _build_check_reference)


def _build_check_reference(document: StoredCheckReference) -> CheckReference:
    """Return the check reference in `document`."""
    epsilon = document.parameters.epsilon or 0
    return CheckReference(build_saved_reduct(document), document.baseline, document.dependency, epsilon)


def _validate_baseline(baseline: Baseline) -> None:
    """Raise InvalidDocumentError if the count tables or the exact dependency of `baseline` contradict its profiles."""
    if not baseline.tables and baseline.exact is None:
        return
    if baseline.decision is None:
        raise InvalidDocumentError("`gate_baseline.decision` is null, but `tables` or `exact` requires it")
    profiles = {profile.name: profile for profile in baseline.columns}
    for index, table in enumerate(baseline.tables):
        if not _is_valid_count_table(table, profiles, baseline.decision.level_count):
            raise InvalidDocumentError(f"`gate_baseline.tables[{index}]` does not match the column profiles")
    if baseline.exact is not None:
        if unknown_names := set(baseline.exact.columns).difference(profiles):
            raise InvalidDocumentError(f"`gate_baseline.exact.columns` has the unknown column {min(unknown_names)!r}")
        validate_cuts(baseline.exact.cuts)


def _is_valid_count_table(table: CountTable, profiles: Mapping[str, ColumnProfile], class_count: int) -> bool:
    """Return whether `table` has a row for each block that `profiles` imply, and `class_count` columns."""
    if table.column is not None and table.column in profiles:
        block_count = profiles[table.column].level_count
    elif table.column is None and table.splits and all(split.column in profiles for split in table.splits):
        block_count = 2 ** len(table.splits)
    else:
        return False
    has_expected_shape = len(table.counts) == block_count and all(len(row) == class_count for row in table.counts)
    has_known_classes = all((strength.class_level or 0) < class_count for strength in table.strengths)
    has_rows = any(map(any, table.counts))
    return has_expected_shape and has_known_classes and has_rows
