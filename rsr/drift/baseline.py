"""The summary of a training table that a result stores, so that `check` can compare a batch with it.

Its size is bounded regardless of the row count. It contains no rows and no labels: only counts, fractions, rounded
numbers, and fingerprints of labels that occur in several rows.

The fields of the structs are stored keys. To rename one, give it `msgspec.field(name="stored_key")`.
"""

import sys
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import msgspec

MAX_PROFILE_LABELS = 50  # per column
MAX_PROFILE_CLASSES = 12
MAX_PROFILE_CUTS = 14
MAX_COUNT_TABLE_SPLITS = 6
DEFAULT_TOLERANCE = 0.5

# msgspec checks these constraints when a saved result is loaded.
type FiniteFloat = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
type UnitFloat = Annotated[float, msgspec.Meta(ge=0, le=1)]
type Count32 = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class NumberProfile(msgspec.Struct, frozen=True, kw_only=True):
    """The range and magnitude of a column's numbers. Zeros are excluded, since a change of unit preserves them."""

    low: FiniteFloat  # [low, high] excludes only the extreme tails.
    high: FiniteFloat
    median: FiniteFloat  # of the absolute values
    upper_decile: FiniteFloat  # of the absolute values


class ColumnProfile(msgspec.Struct, frozen=True, kw_only=True):
    """The summary of one column. It maps values to levels: 0 if missing, otherwise by `labels` or `cuts`."""

    name: str
    filled: UnitFloat  # the fraction of cells that are not missing
    varied: UnitFloat  # the fraction of filled cells that differ from the mode
    in_range: UnitFloat  # the fraction of filled cells among `labels` or within `numbers`; 0 if there is no range
    is_temporal: bool = msgspec.field(name="tells_time")  # a date, a month or a counter, which is expected to drift
    # Fingerprints in descending order of frequency; None for a numeric column.
    labels: Annotated[list[str], msgspec.Meta(max_length=MAX_PROFILE_LABELS)] | None
    cuts: Annotated[list[FiniteFloat], msgspec.Meta(max_length=MAX_PROFILE_CUTS)]
    numbers: NumberProfile | None

    @property
    def level_count(self) -> int:
        """Includes level 0, and a last level for all other labels or for the numbers above the last cut."""
        return len(self.cuts if self.labels is None else self.labels) + 2


class LevelSplit(msgspec.Struct, frozen=True, kw_only=True):
    """A binary split of the rows: whether the level of `column` is in [first, last]."""

    column: str
    first: Count32
    last: Count32


class RelationStrength(msgspec.Struct, frozen=True, kw_only=True):
    """How well a count table predicted the decision, or one class, on held-out rows."""

    class_level: Count32 | None = msgspec.field(name="of_class")  # a level of the decision; None for all levels
    correlation: FiniteFloat
    reliability: UnitFloat = msgspec.field(name="trust")  # the shrinkage factor for differences between blocks


class CountTable(msgspec.Struct, frozen=True, kw_only=True):
    """Class counts per block. The blocks are the levels of `column` or, if it is None, the outcomes of `splits`."""

    column: str | None
    splits: Annotated[list[LevelSplit], msgspec.Meta(max_length=MAX_COUNT_TABLE_SPLITS)]
    counts: list[list[Count32]]  # blocks x levels of the decision
    strengths: list[RelationStrength] = msgspec.field(name="links")


class ExactDependency(msgspec.Struct, frozen=True, kw_only=True):
    """Records that the columns determined the decision, and not by chance."""

    cuts: dict[str, list[FiniteFloat]]  # of the binned columns, including the decision
    columns: list[str]  # the columns whose values form a combination
    combinations: dict[str, str]  # the decision of each of the most frequent combinations, both as fingerprints


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    """The `gate_baseline` of a result."""

    rows: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    weight: str | None  # the name of the weight column
    columns: list[ColumnProfile]
    decision: ColumnProfile | None
    tables: list[CountTable]  # the most predictive table, then single-column tables; empty if none is significant
    exact: ExactDependency | None


CheckVerdict = Literal["failed", "too few rows", "passed"]


@dataclass(frozen=True, kw_only=True)
class DriftCheck:
    """The comparison of one metric of a batch with its limit. The fields are JSON keys."""

    check: str
    subject: str | None  # the column or class, if the check concerns one
    then: float | None  # the metric in the baseline
    now: float  # the metric in the batch
    limit: float | None  # the bound on `now`
    verdict: CheckVerdict

    @classmethod
    def create_from_outcome(
        cls, check: str, then: float | None, now: float, limit: float | None, passed: bool, subject: str | None = None
    ) -> DriftCheck:
        """Return a check whose verdict follows from `passed`, without a significance test."""
        verdict: CheckVerdict = "passed" if passed else "failed"
        return cls(check=check, subject=subject, then=then, now=now, limit=limit, verdict=verdict)

    def get_severity_rank(self) -> int:
        """Return a sort key that puts failures first."""
        return get_args(CheckVerdict).index(self.verdict)
