"""The interface through which searches query a set of attributes, for every relation and backend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self, TypeVar

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.measures import Measure


class Conflicts(NamedTuple):
    """Pairs of indiscernible rows with different decisions."""

    pairs: IntArray  # pairs x 2: row indices
    differences: BoolArray  # pairs x attributes: whether the attribute discerns the pair


class Granulation(Protocol):
    """The boundary region under `attributes`. Immutable; adding attributes never enlarges the region."""

    @property
    def attributes(self) -> AttributeIndices: ...

    @property
    def boundary_weight(self) -> float:
        """The total weight of the rows outside the positive region."""

    @property
    def active_row_count(self) -> int:
        """The number of rows that further operations must process."""

    def add_attributes(self, attributes: Sequence[int]) -> Self:
        """Return a copy refined by `attributes`."""

    def score_candidates(self, measure: Measure, candidates: Sequence[int]) -> FloatArray:
        """Return the value of `measure` after adding each of `candidates` on its own."""

    def find_conflicts(self, limit: int) -> Conflicts:
        """Return up to `limit` conflicts. The selection does not depend on how the rows are stored."""

    def subsample_rows(self, stride: int) -> Granulation:
        """Return a cheap sample of every `stride`-th table row. Its conflicts are conflicts of the whole table."""

    def drop_unresolvable_conflicts(self, full_granulation: Self) -> Self:
        """Return this unrefined granulation without the conflicts that remain in `full_granulation`."""


class LowerBoundProvider(ABC):
    """A granulation whose `boundary_weight` is expensive to compute but cheap to bound."""

    @abstractmethod
    def compute_boundary_lower_bound(self) -> float: ...


# The granulation type of a criterion or problem. Covariance is explicit because, with type parameter syntax, mypy
# infers invariance from `cached_property` and from the `__replace__` method of dataclasses.
GranulationT = TypeVar("GranulationT", bound=Granulation, default=Granulation, covariant=True)
