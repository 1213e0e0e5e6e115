"""A parsed table, which fits its cuts and encodes itself as a decision table."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.options import ReadOptions
from rsr.base.table import Attribute, DecisionTable, Encoding
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io.raw_table import RawTable
from rsr.preprocessing.binning import Cuts
from rsr.preprocessing.binning.default_cuts import BinStatistics, fit_default_cuts
from rsr.preprocessing.binning.policy import MAX_DISCRETE_VALUES, choose_bin_count
from rsr.preprocessing.binning.unsupervised import fit_equal_frequency_cuts, fit_equal_width_cuts
from rsr.preprocessing.decisions import combine_decisions
from rsr.preprocessing.values.column import NominalColumn, NumericColumn, ParsedColumn
lazy from rsr.preprocessing.binning.class_ranges import MAX_COMBINED_CLASSES, IndexedColumn, LabelledChunk
lazy from rsr.preprocessing.binning.mdl import fit_mdl_cuts
lazy from rsr.preprocessing.binning.thresholds import (
    MAX_CLASSES,
    SCREENING_ROWS,
    ChunkReducer,
    ContinuousColumn,
    Screening,
    ThresholdSearch,
    screen_columns,
    select_screening_rows,
)

type JointCutFitter = Callable[[DecisionTable, Sequence[int]], Mapping[int, Cuts]]


class ThresholdCandidates(NamedTuple):
    """The columns of a threshold search."""

    continuous: list[NumericColumn]
    discrete: list[tuple[ParsedColumn, Cuts | None]]  # each with its fixed cuts
    class_count: int

    def create_chunk(self, classes: IntArray, row_indices: IntArray | None = None) -> LabelledChunk:
        """Create a chunk of all rows, or of `row_indices` without encoding the others."""
        columns = [IndexedColumn(column.numbers, column.codes) for column in self.continuous]
        if row_indices is not None:
            columns = [IndexedColumn(column.take_rows(row_indices)) for column in columns]
            classes = classes.take(row_indices)
        for column, cuts in self.discrete:
            columns.append(
                IndexedColumn((column if row_indices is None else column.take_rows(row_indices)).encode_values(cuts)[1])
            )
        return LabelledChunk(columns, len(self.continuous), classes, self.class_count, np.arange(len(classes)))


@dataclass(frozen=True, eq=False)
class Dataset:
    """The result of `rsr.read_table`. Every public function accepts one instead of a path."""

    source: RawTable  # the original cells
    raw: RawTable  # the cells of the rows in use
    options: ReadOptions
    conditions: tuple[ParsedColumn, ...]
    decisions: tuple[ParsedColumn, ...]  # one for each decision column
    excluded_columns: dict[str, str]  # name: reason
    notes: tuple[str, ...]
    weights: IntArray | None = None  # integers: the user's weights times `weight_scale`
    weight_scale: float = 1
    weight_column: str | None = None
    certainty: FloatArray | None = None
    groups: IntArray | None = None  # a group code per row; rows with an empty cell form one group
    source_rows: IntArray | None = None
    saved_cuts: Mapping[str, Cuts | None] = field(default_factory=dict)  # never refitted
    bin_statistics: Mapping[str, BinStatistics] = field(
        default_factory=dict
    )  # of the columns that are only partly in memory
    joint_cut_fitter: JointCutFitter | None = None  # required by `--binning discernibility`

    @cached_property
    def names(self) -> list[str]:
        return [column.encoding.name for column in self.conditions]

    @cached_property
    def decision_names(self) -> list[str]:
        return [column.encoding.name for column in self.decisions]

    @cached_property
    def decision(self) -> ParsedColumn | None:
        """The decision column; if there are several, the combinations of their classes."""
        if len(self.decisions) > 1:
            return self._class_column
        return self.decisions[0] if self.decisions else None

    @cached_property
    def quantile_binned_columns(self) -> set[str]:
        """The names of the columns fitted so far whose equal-width bins were too skewed."""
        return set()

    @cached_property
    def binned(self) -> DecisionTable:
        return self.encode_table(self.fit_cuts())

    @cached_property
    def unbinned(self) -> DecisionTable:
        return self.encode_table([None] * len(self.conditions))

    def take_rows(self, row_indices: IntArray) -> Dataset:
        """Return the rows `row_indices`, with their own cuts but the classes of the whole table."""
        return replace(
            self,
            conditions=tuple(column.take_rows(row_indices) for column in self.conditions),
            decisions=(self._class_column.take_rows(row_indices),) if self._class_column else (),
            weights=None if self.weights is None else self.weights[row_indices],
            certainty=None if self.certainty is None else self.certainty[row_indices],
            groups=None if self.groups is None else self.groups[row_indices],
            source_rows=row_indices if self.source_rows is None else self.source_rows[row_indices],
        )

    def encode_table(self, cuts: Sequence[Cuts | None]) -> DecisionTable:
        """Return the decision table under `cuts`, which has one entry per condition."""
        pairs = zip(self.conditions, cuts, strict=True)
        columns = map_in_threads(
            lambda pair: pair[0].encode_values(pair[1]), pairs, should_parallelize(self.raw.row_count)
        )
        decision, classes = self.encoded_decision or (None, None)
        any_codes = columns[0][1] if columns else classes
        row_count = self.raw.row_count if any_codes is None else len(any_codes)  # `take_rows` does not subset `raw`.
        table = DecisionTable.create_from_columns(columns, row_count, decision, classes)
        return replace(
            table,
            weights=self.weights,
            weights_are_counts=self.weight_scale == 1,
            certainty=self.certainty,
            source_rows=self.source_rows,
        )

    @cached_property
    def encoded_decisions(self) -> list[tuple[Attribute, IntArray]]:
        """The attribute and codes of each decision column."""
        return [
            column.encode_values(self._fit_unsupervised_cuts(column, self._choose_decision_bin_count(column)))
            for column in self.decisions
        ]

    @cached_property
    def encoded_decision(self) -> tuple[Attribute, IntArray] | None:
        """The attribute and class codes of the combined decision."""
        return combine_decisions(self.encoded_decisions) if self.decisions else None

    @cached_property
    def decision_encodings(self) -> list[Encoding]:
        return [attribute.encoding for attribute, _ in self.encoded_decisions]

    @cached_property
    def _class_column(self) -> NominalColumn | None:
        if self.encoded_decision is None:
            return None
        attribute, classes = self.encoded_decision
        return NominalColumn(replace(attribute.encoding, cuts=None), classes, tuple(attribute.labels))

    def fit_cuts(self) -> list[Cuts | None]:
        """Return the cuts of each condition, thresholds included; None for an unbinned column."""
        return [
            tuple(sorted((*cuts, *self.thresholds.get(name, ())))) if cuts is not None else None
            for name, cuts in zip(self.names, self.base_cuts, strict=True)
        ]

    @cached_property
    def thresholds(self) -> dict[str, Cuts]:
        """The cuts that are added to `base_cuts` because they determine the decision, by column name."""
        if not self.options.uses_adaptive_bins or not self.decisions:
            return {}
        continuous: list[NumericColumn] = []
        default_bins: list[ContinuousColumn] = []
        discrete: list[tuple[ParsedColumn, Cuts | None]] = []
        for column, cuts in zip(self.conditions, self.base_cuts, strict=True):
            if isinstance(column, NumericColumn) and self._choose_bin_count(column):
                continuous.append(column)
                default_bins.append(ContinuousColumn(column.encoding.kind, cuts or ()))
            elif (
                column.count_distinct_values() if isinstance(column, NominalColumn) else len(cuts or ())
            ) <= MAX_DISCRETE_VALUES:
                discrete.append((column, cuts))
        if (
            not continuous
            or self.encoded_decision is None
            or not 1 < self.encoded_decision[0].value_count <= MAX_CLASSES
        ):
            return {}
        chunk_access = self._open_threshold_chunks(
            ThresholdCandidates(continuous, discrete, self.encoded_decision[0].value_count)
        )
        if chunk_access is None:
            return {}
        reduce_chunks, screening = chunk_access
        added_cuts = ThresholdSearch(reduce_chunks, default_bins, len(continuous) + len(discrete)).find_cuts(screening)
        return {continuous[index].encoding.name: cuts for index, cuts in added_cuts.items()}

    def _open_threshold_chunks(self, candidates: ThresholdCandidates) -> tuple[ChunkReducer, Screening] | None:
        """Return the chunk reducer and screening for `candidates`, or None if a sample excludes every threshold."""
        assert self.encoded_decision is not None
        _, classes = self.encoded_decision
        screening = Screening(list(range(len(candidates.continuous))), candidates.class_count <= MAX_COMBINED_CLASSES)
        if len(classes) > 2 * SCREENING_ROWS:
            sample_rows = select_screening_rows(classes, candidates.class_count)
            screening = screen_columns(candidates.create_chunk(classes, sample_rows))
        if not screening.has_candidates:
            return None
        frequency_weights = self.weights if self.weight_scale == 1 else None
        chunks = replace(candidates.create_chunk(classes), weights=frequency_weights).split_rows()

        def reduce_chunks[R](function: Callable[[LabelledChunk], R], merge: Callable[..., R]) -> R:
            return merge(*map_in_threads(function, chunks, should_parallelize(len(classes))))

        return reduce_chunks, screening

    @cached_property
    def base_cuts(self) -> list[Cuts | None]:
        """The cuts of each condition, without the `thresholds`."""
        binning = self.options.binning
        bin_counts = [self._choose_bin_count(column) for column in self.conditions]
        binned_indices = [index for index, bin_count in enumerate(bin_counts) if bin_count]
        is_supervised = binning in ("mdl", "discernibility")

        def fit_column_cuts(index: int) -> Cuts | None:
            column = self.conditions[index]
            if not bin_counts[index] or not isinstance(column, NumericColumn) or not is_supervised:
                return self._fit_unsupervised_cuts(column, bin_counts[index])
            if binning == "mdl" and self.encoded_decision:
                weights = None if self.weights is None else self.weights / self.weight_scale
                return fit_mdl_cuts(column.row_values, self.encoded_decision[1], weights)
            return None  # Discernibility cuts are fitted jointly, below.

        cuts = map_in_threads(fit_column_cuts, range(len(bin_counts)), should_parallelize(self.raw.row_count))
        if binning == "discernibility" and binned_indices:
            assert self.joint_cut_fitter is not None
            joint_cuts = self.joint_cut_fitter(self.encode_table(cuts), binned_indices)
            cuts = [joint_cuts.get(index, column_cuts) for index, column_cuts in enumerate(cuts)]
        return cuts

    def list_adaptive_columns(self, names: Collection[str]) -> dict[str, Cuts]:
        """Return the equal-width cuts of each column in `names` whose cuts depend on `BinStatistics`."""
        if not self.options.uses_adaptive_bins:
            return {}
        bin_counts = [(column, self._choose_bin_count(column)) for column in self.conditions]
        bin_counts += [(column, self._choose_decision_bin_count(column)) for column in self.decisions]
        return {
            column.encoding.name: fit_equal_width_cuts(column.numbers, bin_count)
            for column, bin_count in bin_counts
            if bin_count and isinstance(column, NumericColumn) and column.encoding.name in names
        }

    def _choose_bin_count(self, column: ParsedColumn) -> int | None:
        """Return the number of bins to fit to `column`, or None if it is unbinned or has fixed cuts."""
        encoding = column.encoding
        if not isinstance(column, NumericColumn) or encoding.cuts is not None or encoding.name in self.saved_cuts:
            return None
        return choose_bin_count(column.numbers, self.options.bin_setting)

    def _choose_decision_bin_count(self, column: ParsedColumn) -> int | None:
        return self._choose_bin_count(column) if isinstance(column, NumericColumn) and column.is_continuous else None

    def _fit_unsupervised_cuts(self, column: ParsedColumn, bin_count: int | None) -> Cuts | None:
        """Return the cuts of `bin_count` bins fitted to `column` alone, or its fixed cuts if `bin_count` is None."""
        encoding = column.encoding
        if not isinstance(column, NumericColumn):
            return None
        if bin_count is None:
            return self.saved_cuts.get(encoding.name) if encoding.cuts is None else encoding.cuts
        if self.options.binning == "frequency":
            return fit_equal_frequency_cuts(*column.count_values(self.weights), bin_count)
        width_cuts = fit_equal_width_cuts(column.numbers, bin_count)
        if not self.options.uses_adaptive_bins:
            return width_cuts
        if statistics := self.bin_statistics.get(encoding.name):
            cuts = statistics.fit_cuts(encoding.kind)
        else:
            cuts = fit_default_cuts(column, width_cuts, encoding.kind, self.weights)
        if cuts != width_cuts:
            self.quantile_binned_columns.add(encoding.name)
        return cuts

    def select_raw_columns(self, names: Sequence[str]) -> RawTable:
        """Return the original cells of the columns `names`, the weight column if there is one, and the decisions."""
        raw_columns = dict(zip(self.raw.names, self.raw.columns, strict=True))
        parsed_columns = {column.encoding.name: column for column in (*self.conditions, *self.decisions)}
        columns = []
        for name in filter(None, [*names, self.weight_column, *self.decision_names]):
            column = raw_columns[name]
            if name in parsed_columns:
                column = replace(column, encoding=parsed_columns[name].encoding)
            if isinstance(parsed_columns.get(name), NominalColumn) and column.declared_type != "label":
                column = replace(column, declared_type="category")
            columns.append(column)
        return replace(self.raw, columns=tuple(columns))
