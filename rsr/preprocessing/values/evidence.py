"""Tests the guesses that discard information: dropping a column, merging spellings, reading a label as missing.

Such a guess is accepted if the source declares it, the data confirms it, or a permutation test finds the discarded
information independent of the decision. Otherwise it is kept, or an InputError names the options that resolve it.
Rows are sampled only for a column that needs a test, and the sample is the same on every backend.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import islice

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.io.literals.missing_tokens import get_missing_tokens, has_two_letter_codes, is_possible_label
from rsr.io.raw_table import RawColumn, RawTable
from rsr.preprocessing.binning.policy import MAX_DISCRETE_VALUES
from rsr.preprocessing.values import identifiers, labels
from rsr.preprocessing.values.column import ColumnNote, NominalColumn, NumericColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import MERGED_NUMBERS_NOTE, ColumnParser
lazy from rsr.preprocessing.values.association import (
    combine_codes,
    compute_explained_entropy,
    compute_joint_concentration,
    count_runs,
    is_associated,
    is_determined,
    is_significant,
    is_sorted_within_strata,
    renumber_by_occurrence,
)
lazy from rsr.preprocessing.values.row_sampling import MAX_SAMPLE_ROWS, RowSampler, create_stratified_sampler

_MAX_COVARIATES = 50
_MAX_QUANTILE_BINS = 10
_MIN_GROUP_ROWS = 3
_MAX_ROW_REPEATS = 32  # for a frequency weight
_MIN_COMMON_VALUE_FRACTION = 0.05
_MIN_CLASS_FRACTION = 0.2  # A token this frequent in the decision is a class unless the file confirms it as missing.
_MAX_DRIFT_ENTROPY_FRACTION = 0.2  # A row number may explain this much of the decision, since tables drift.
_MAX_SORTED_RUN_FRACTION = 0.1  # of the class runs expected in random order

_KEPT_TOKEN_NOTE = "Read as a label, since the table does not confirm that it means missing: {}. --na makes it missing."
_KEPT_SPELLINGS_NOTE = "Spellings stay distinct values, since merging them could change the result: {}."
_KEPT_IDENTIFIER_NOTE = "Mostly unique, but associated with the decision, so not left out: {}. --ignore excludes them."


@dataclass(frozen=True)
class GuessValidator:
    """Validates the guesses about the columns of `parser.raw`."""

    parser: ColumnParser
    decisions: Sequence[ParsedColumn] = ()
    read_frequency_weights: Callable[[ColumnParser], IntArray | None] = lambda _: None  # of a row sample
    weight_column: str | None = None
    notes: dict[str, list[ColumnNote]] = field(default_factory=dict)  # the rejected guesses, by column name
    candidate_names: Sequence[str] = ()

    def validate_decision(self, column: RawColumn, values: ParsedColumn) -> ParsedColumn:
        """Return `values`, or labels that keep the classes which `values` drops or merges without evidence."""
        if (
            isinstance(values, NumericColumn)
            and "none" in map(str.lower, values.missing_tokens)
            and not values.is_continuous
        ):
            as_labels = self.parser.parse_as_nominal(column)  # The token None among 1, 2 and 3 may be a class.
            validated = self.validate_decision(column, as_labels)
            if validated is not as_labels:
                return validated
        values = self._validate_missing_tokens(column, values, is_decision=True)
        return self._validate_spellings(column, values, is_decision=True)

    def validate_condition(self, column: RawColumn, values: ParsedColumn) -> ParsedColumn:
        """Return `values`, or labels that keep the values which `values` makes missing or merges without evidence."""
        values = self._validate_missing_tokens(column, values, is_decision=False)
        return self._validate_spellings(column, values, is_decision=False)

    def read_candidate(self, column: RawColumn, has_frequency_weights: bool) -> ParsedColumn | None:
        """Return the values of `column`, or None if it is an identifier."""
        parser = self.parser
        values, uniqueness = parser.parse_with_uniqueness(column)
        if self._has_duplicated_identifiers(column, uniqueness):
            uniqueness = identifiers.Uniqueness(uniqueness.distinct_count, uniqueness.distinct_count)
        match parser.classify_identifier(column, values, uniqueness, has_frequency_weights):
            case None:
                return parser.create_values(column, values)
            case "text" if self.decisions and self._has_informative_common_values(column, uniqueness):
                pass
            case "number" if self.decisions and values and self._is_informative_number(column, values):
                pass
            case _:
                return None
        self._add_note(column, _KEPT_IDENTIFIER_NOTE, column.name)
        return parser.create_values(column, values)

    def _add_note(self, column: RawColumn, template: str, example: str) -> None:
        self.notes.setdefault(column.name, []).append(ColumnNote(template, example))

    def _validate_missing_tokens(self, column: RawColumn, values: ParsedColumn, *, is_decision: bool) -> ParsedColumn:
        if not isinstance(values, NominalColumn) or values.encoding.verbatim or None not in values.labels:
            return values
        missing_tokens = get_missing_tokens(values.encoding)
        guessed_tokens = missing_tokens.difference(self.parser.get_declared_missing_tokens(column))
        column = column.deduplicated
        texts = np.array([(text or "").strip() for text in column.get_texts()], object)
        entry_counts = column.count_entries()
        kept_tokens = []
        for token in sorted(filter(is_possible_label, guessed_tokens.intersection(texts))):
            is_token = texts == token
            token_count = int(entry_counts[is_token].sum())
            if self._is_confirmed_missing(column, values, token, token_count):
                continue
            is_frequent = token_count >= max(_MIN_GROUP_ROWS, _MIN_CLASS_FRACTION * column.row_count)
            is_class = is_decision and is_frequent
            if is_class or self._is_informative_token(column, values, token, is_token.astype(np.intp), is_decision):
                kept_tokens.append(token)
        if not kept_tokens:
            return values
        remaining_tokens = tuple(sorted(missing_tokens.difference(kept_tokens)))
        self._add_note(column, _KEPT_TOKEN_NOTE, f"{quote_value(kept_tokens[0])} in {column.name}")
        return labels.parse_labels(column, replace(values.encoding, missing_words=remaining_tokens, program_gaps=False))

    def _is_confirmed_missing(self, column: RawColumn, values: NominalColumn, token: str, token_count: int) -> bool:
        """Whether `token` is the third value of a boolean column, or the way this file writes its missing cells."""
        if labels.is_boolean(values.labels):
            return True
        if token.lower() == "none":  # None in other columns is no evidence: related columns share it as a label.
            return False
        if token == "NA" and has_two_letter_codes(values.labels):
            return False
        numeric_cell_count, other_column_count = self.parser.count_token_elsewhere(column, token)
        return 2 * numeric_cell_count >= token_count or other_column_count >= 2

    def _is_informative_token(
        self, column: RawColumn, values: NominalColumn, token: str, entry_groups: IntArray, is_decision: bool
    ) -> bool:
        """Whether the rows with `token` differ from the others in the decision; if `is_decision`, in a covariate."""
        covariate_names = self._list_covariates(column)
        if not (covariate_names if is_decision else self.decisions):
            return False
        sample = self._sample_rows(create_stratified_sampler(column, entry_groups), [column.name, *covariate_names])
        cells = sample.get_column(column.name)
        groups = cells.expand_to_rows(np.array([(text or "").strip() == token for text in cells.get_texts()], np.intp))
        if is_decision:
            return sample.has_association(groups, list(map(sample.read_covariate, covariate_names)))
        return sample.has_association(groups, [sample.classes]) or sample.has_interaction(
            groups, self._encode_cells(cells, values), covariate_names
        )

    def _validate_spellings(self, column: RawColumn, values: ParsedColumn, *, is_decision: bool) -> ParsedColumn:
        is_testable = bool(self.decisions)
        if isinstance(values, NominalColumn) and values.encoding.fold_case and values.note:
            distinct = labels.parse_labels(column, replace(values.encoding, fold_case=False))
        elif values.note and values.note.template == MERGED_NUMBERS_NOTE:
            is_testable = bool(self._list_covariates(column) if is_decision else self.decisions)
            if not is_testable or values.count_distinct_values() > MAX_DISCRETE_VALUES:
                return values
            distinct = self.parser.parse_as_nominal(column, nominal=True)
        else:
            return values
        if distinct.count_distinct_values() == values.count_distinct_values():
            return values
        if is_testable:
            is_kept = self._are_spellings_informative(column.deduplicated, values, distinct, is_decision)
        else:  # Without a decision to test against, merge only regular case variants (yes, Yes, YES), and not in a key.
            is_key = self.parser.options.is_key_search and 2 * values.count_distinct_values() > column.row_count
            is_kept = is_key or labels.has_irregular_case_variants(distinct.labels)
        if not is_kept:
            return values
        self._add_note(column, _KEPT_SPELLINGS_NOTE, column.name)
        return distinct

    def _are_spellings_informative(
        self, column: RawColumn, merged: ParsedColumn, distinct: NominalColumn, is_decision: bool
    ) -> bool:
        """Whether `distinct`, given `merged`, is associated with the decision; if `is_decision`, with a covariate."""
        entries = replace(column, codes=np.arange(len(column.entries)), code_counts=None)
        merged_codes = self._encode_cells(entries, merged)
        spelling_codes = self._encode_cells(entries, distinct)
        has_variants = _has_variants(merged_codes, spelling_codes)
        sampler = create_stratified_sampler(column, np.where(has_variants, spelling_codes + 1, 0))
        covariate_names = self._list_covariates(column)
        sample = self._sample_rows(sampler, [column.name, *covariate_names])
        cells = sample.get_column(column.name)
        groups, strata = self._encode_cells(cells, distinct), self._encode_cells(cells, merged)
        if is_decision:
            return sample.has_association(groups, list(map(sample.read_covariate, covariate_names)), strata)
        return sample.has_association(groups, [sample.classes], strata) or sample.has_interaction(
            groups, strata, covariate_names
        )

    def _list_covariates(self, column: RawColumn) -> list[str]:
        names = (name for name in self.candidate_names if name != column.name and not identifiers.is_id_name(name))
        return list(islice(names, _MAX_COVARIATES))

    def _encode_cells(self, cells: RawColumn, values: ParsedColumn) -> IntArray:
        return self.parser.parse_with_encoding(cells, values.encoding, lenient=True).encode_values()[1].astype(np.intp)

    def _has_duplicated_identifiers(self, column: RawColumn, uniqueness: identifiers.Uniqueness) -> bool:
        """Whether the values of `column` repeat only because whole rows do."""
        raw = self.parser.raw
        if uniqueness.is_mostly_unique or not uniqueness.has_many_values or len(raw.columns) < 3:
            return False
        is_each_value_twice = not uniqueness.singleton_count and 2 * uniqueness.distinct_count == uniqueness.row_count
        has_few_repeats = identifiers.MAX_DUPLICATE_FACTOR * uniqueness.distinct_count >= uniqueness.row_count
        if not (is_each_value_twice or (has_few_repeats and identifiers.is_declared_identifier(column.name))):
            return False
        sampler = RowSampler(column.name, MAX_SAMPLE_ROWS / raw.row_count)
        if raw.row_count > MAX_SAMPLE_ROWS:  # Take all rows of a few values, except those frequent in the sample.
            cells = self.parser.sample_rows(sampler, [column.name]).columns[0].deduplicated
            rates = np.where(cells.count_entries() <= identifiers.MAX_DUPLICATE_FACTOR, 1.0, 0.0)
            sampler = RowSampler(column.name, 0, cells.entries, rates) if rates.any() else sampler
        sample = self.parser.sample_rows(sampler, raw.names)
        value_codes = _get_entry_codes(sample.columns[raw.names.index(column.name)])
        other_codes = (_get_entry_codes(other) for other in sample.columns if other.declared_type != "nested")
        return all(is_determined(codes, value_codes) for codes in other_codes)

    def _has_informative_common_values(self, column: RawColumn, uniqueness: identifiers.Uniqueness) -> bool:
        """Whether mostly unique text has frequent values that predict the decision, as a category with a long tail."""
        min_count = max(_MIN_GROUP_ROWS, _MIN_COMMON_VALUE_FRACTION * uniqueness.row_count)
        if uniqueness.row_count - uniqueness.distinct_count + 1 < min_count or uniqueness.is_unique:
            return False
        sample = self._sample_rows(self._class_sampler, [column.name])
        values = sample.parser.parse_as_nominal(sample.get_column(column.name))
        counts = np.bincount(values.codes, minlength=len(values.labels))
        is_common = counts >= max(_MIN_GROUP_ROWS, _MIN_COMMON_VALUE_FRACTION * len(values.codes))
        is_common &= np.array([label is not None for label in values.labels])
        return is_associated(np.where(is_common[values.codes], values.codes.astype(np.intp), -1), [sample.classes])

    def _is_informative_number(self, column: RawColumn, values: NumericColumn) -> bool:
        """Whether the order of unique integers predicts the decision. Raise InputError if the row order explains it."""
        sample = self._sample_rows(self._class_sampler, [column.name])
        numbers = sample.read_numbers(values)
        # One row per number, in row order: a duplicate row is no further evidence.
        row_indices = np.sort(np.unique(numbers, return_index=True)[1])
        row_indices = row_indices[~np.isnan(numbers[row_indices])]
        numbers, classes = numbers[row_indices], renumber_by_occurrence(sample.classes[row_indices])
        if not classes.any():
            return False
        ordered_classes = classes[numbers.argsort()]
        bins = _bin_by_quantiles(np.sort(numbers))

        def compute_statistics(permutation: IntArray) -> FloatArray:
            permuted = ordered_classes[permutation]
            return np.array([-count_runs(permuted), compute_joint_concentration(bins, permuted)])

        if not is_significant(compute_statistics, np.zeros(len(classes), np.intp)):
            steps = np.diff(numbers)
            if (steps > 0).all() or (steps < 0).all():  # If monotonic, an interaction only reflects the sorting.
                return False
            covariate_names = self._list_covariates(column)
            sample = self._sample_rows(self._class_sampler, [column.name, *covariate_names])
            ordered_rows = row_indices[numbers.argsort()]
            covariates = (sample.read_covariate(name)[ordered_rows] for name in covariate_names)
            return any(is_sorted_within_strata(ordered_classes, covariate) for covariate in covariates)
        class_fractions = np.bincount(classes) / len(classes)
        expected_run_count = 1 + len(classes) * (1 - np.square(class_fractions).sum())
        max_sorted_run_count = max(len(class_fractions), _MAX_SORTED_RUN_FRACTION * expected_run_count)
        if count_runs(ordered_classes) > max_sorted_run_count:
            may_be_row_number = not self.parser.raw.has_header or bool((np.diff(numbers) > 0).all())
            if may_be_row_number and compute_explained_entropy(bins, ordered_classes) <= _MAX_DRIFT_ENTROPY_FRACTION:
                return False
        if count_runs(classes) <= max_sorted_run_count:
            raise InputError(
                f"column {quote_value(column.name)} predicts the decision, but the rows are sorted by class, "
                "so it may only number them",
                f"Pass --ignore {quote_value(column.name)} if it is a row number, or --keep-ids if it is an attribute.",
                self.parser.raw.source,
            )
        return True

    @cached_property
    def _class_sampler(self) -> RowSampler:
        """Stratified by the first decision, so that the sample has its rare classes."""
        raw = self.parser.raw
        name = self.decisions[0].encoding.name
        if self.decisions[0].count_distinct_values() > MAX_DISCRETE_VALUES:
            return RowSampler(name, MAX_SAMPLE_ROWS / raw.row_count)
        column = raw.columns[raw.names.index(name)].deduplicated
        return create_stratified_sampler(column, np.arange(len(column.entries)))

    def _sample_rows(self, sampler: RowSampler, names: Sequence[str]) -> _RowSample:
        decision_names = [values.encoding.name for values in self.decisions]
        all_names = dict.fromkeys([*names, *decision_names, *filter(None, [self.weight_column])])
        parser = self.parser.bind_rows(self.parser.sample_rows(sampler, list(all_names)))
        return _RowSample(parser, self.decisions, partial(self.read_frequency_weights, parser))


@dataclass(frozen=True)
class _RowSample:
    parser: ColumnParser
    decisions: Sequence[ParsedColumn]
    read_frequency_weights: Callable[[], IntArray | None]

    def get_column(self, name: str) -> RawColumn:
        raw: RawTable = self.parser.raw
        return raw.columns[raw.names.index(name)].deduplicated

    def read_numbers(self, values: NumericColumn) -> FloatArray:
        sampled = self.parser.parse_with_encoding(self.get_column(values.encoding.name), values.encoding, lenient=True)
        assert isinstance(sampled, NumericColumn)
        return sampled.row_values

    def read_covariate(self, name: str) -> IntArray:
        """Return a code per row. Rare values share one, since they only add variance to the test."""
        codes = _discretize_column(self.parser.parse_column_leniently(self.get_column(name)))
        return np.where(np.bincount(codes)[codes] < _MIN_GROUP_ROWS, -1, codes)

    @cached_property
    def classes(self) -> IntArray:
        classes: IntArray = np.zeros(self.parser.raw.row_count, np.intp)
        for values in self.decisions:
            sampled = self.parser.parse_with_encoding(
                self.get_column(values.encoding.name), values.encoding, lenient=True
            )
            classes = combine_codes(classes, _discretize_column(sampled))
        return classes

    def has_interaction(self, groups: IntArray, merged_codes: IntArray, covariate_names: Sequence[str]) -> bool:
        """Whether splitting `merged_codes` by `groups` lets one covariate, or all together, determine the decision.

        Only an exact dependency is tested for significance, so the number of covariates adds few false positives.
        """
        if is_determined(groups, merged_codes):
            return False
        covariates = list(map(self.read_covariate, covariate_names))
        if len(covariates) > 1:
            covariates.append(reduce(combine_codes, covariates))
        split_codes = combine_codes(merged_codes, groups)
        for covariate in covariates:
            subgroups = combine_codes(split_codes, covariate)
            if is_determined(self.classes, subgroups) and self.has_association(
                subgroups, [self.classes], combine_codes(merged_codes, covariate)
            ):
                return True
        return False

    def has_association(self, groups: IntArray, targets: Sequence[IntArray], strata: IntArray | None = None) -> bool:
        """Run `is_associated` with each row repeated by its frequency weight."""
        row_indices: IntArray = np.arange(len(groups))
        if strata is not None:
            row_indices = row_indices[_has_variants(strata, groups)]
        if (counts := self.read_frequency_weights()) is not None:
            max_repeats = min(_MAX_ROW_REPEATS, 1 + MAX_SAMPLE_ROWS // len(groups))
            row_indices = row_indices.repeat(np.minimum(counts[row_indices], max_repeats))
        row_targets = [target[row_indices] for target in targets]
        return is_associated(groups[row_indices], row_targets, None if strata is None else strata[row_indices])


def _has_variants(values: IntArray, spellings: IntArray) -> BoolArray:
    """Flag the elements whose value has more than one spelling."""
    spelling_counts = np.bincount(values[np.unique(spellings, return_index=True)[1]], minlength=int(values.max()) + 1)
    return spelling_counts[values] > 1


def _bin_by_quantiles(numbers: FloatArray) -> IntArray:
    """Return the quantile bin of each of `numbers`. NaN gets a bin of its own."""
    known = np.sort(numbers[~np.isnan(numbers)])
    bin_count = max(2, min(_MAX_QUANTILE_BINS, len(known) // _MIN_GROUP_ROWS))
    cuts = known[np.arange(1, bin_count) * len(known) // bin_count]
    return np.where(np.isnan(numbers), bin_count, cuts.searchsorted(numbers, "right"))


def _discretize_column(values: ParsedColumn) -> IntArray:
    if isinstance(values, NumericColumn) and values.is_continuous:
        return renumber_by_occurrence(_bin_by_quantiles(values.row_values))
    return renumber_by_occurrence(values.encode_values()[1])


def _get_entry_codes(column: RawColumn) -> IntArray:
    column = column.deduplicated
    return column.expand_to_rows(np.arange(len(column.entries)))
