"""The entry point for compact rules: learns a rule list on a sample and computes its metrics on the full dataset."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.options import ReadOptions
from rsr.base.table import DecisionTable, Encoding
from rsr.evaluation.training_rows import prepare_training_rows, validate_group_count
from rsr.induction.compact.cross_validation import (
    MIN_VALIDATION_GROUPS,
    MIN_VALIDATION_ROWS,
    RuleLimits,
    RuleSample,
    learn_rule_list,
)
from rsr.induction.compact.decoding import decode_premise
from rsr.induction.compact.metrics import build_rules_with_metrics, compute_held_out_score
from rsr.induction.prediction import find_first_matches
from rsr.induction.rules import Condition, HeldOutScore, Rule
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.sampling import draw_stratified_sample

_MAX_SAMPLE_ROWS = 40_000
_KEY_DISTINCT_FRACTION = 0.75  # A column with more distinct values per row is treated as a key.


class CompactRules(NamedTuple):
    rules: list[Rule]
    held_out: HeldOutScore | None  # None if there are fewer than MIN_VALIDATION_ROWS rows.
    encodings: list[Encoding]  # Of all candidate attributes.
    notes: list[str]


def learn_compact_rules(dataset: Dataset, limits: RuleLimits, seed: int) -> CompactRules:
    """Return an ordered rule list for `dataset` within `limits`. `seed` determines the sample and the folds."""
    assert dataset.encoded_decision is not None
    decision, _ = dataset.encoded_decision
    sample, is_frequency_table, notes = _draw_rule_sample(dataset, seed)
    validate_group_count(sample.groups, MIN_VALIDATION_GROUPS, dataset.raw)
    frequencies = dataset.weights if is_frequency_table and dataset.weight_scale == 1 else None
    total_row_count = dataset.raw.row_count if frequencies is None else int(frequencies.sum())
    sampled_fraction = sample.table.row_count / total_row_count
    sample_limits = limits._replace(min_support=math.ceil(limits.min_support * sampled_fraction))
    learned = learn_rule_list(sample, sample_limits, seed)

    premises = [decode_premise(sample.table, premise) for premise in learned.premises]
    return CompactRules(
        rules=_build_supported_rules(dataset, premises, frequencies, limits.min_support),
        held_out=None if learned.held_out is None else compute_held_out_score(learned.held_out, decision),
        encodings=[attribute.encoding for attribute in sample.table.attributes],
        notes=[*dataset.notes, *notes],
    )


def _draw_rule_sample(dataset: Dataset, seed: int) -> tuple[RuleSample, bool, list[str]]:
    """Return the training rows of `dataset`, whether its weights were expanded as frequencies, and notes."""
    assert dataset.encoded_decision is not None
    _, classes = dataset.encoded_decision
    notes = []
    class_factors: FloatArray | float = 1.0  # Per sampled row, the number of table rows that it represents.
    is_sampled = len(classes) > _MAX_SAMPLE_ROWS
    if is_sampled:
        row_indices = draw_stratified_sample(classes, seed, _MAX_SAMPLE_ROWS)
        sampled_classes = classes[row_indices]
        class_factors = np.bincount(classes)[sampled_classes] / np.bincount(sampled_classes)[sampled_classes]
        dataset = dataset.take_rows(row_indices)
        notes.append(
            f"Learned from a sample of {len(row_indices):,} rows; support and confidence are computed on all rows. "
            "--seed changes the sample."
        )
    table = _encode_with_requested_bins(dataset)
    assert table.classes is not None

    # A key makes all rows distinct, so their distinctness is no evidence of a frequency table.
    has_key = max(table.value_counts, default=0) > _KEY_DISTINCT_FRACTION * table.row_count
    prepared = prepare_training_rows(
        list(table.codes),
        table.classes,
        table.weights,
        dataset.groups,
        seed,
        min_distinct_rows=MIN_VALIDATION_ROWS,
        allow_expansion=not (has_key or is_sampled),
    )
    expanded_indices = prepared.expanded_indices
    if expanded_indices is not None:
        codes = table.codes.take(expanded_indices, axis=1)
        table = replace(table, codes=codes, classes=table.classes[expanded_indices], weights=None)
    weights = np.ones(table.row_count) if prepared.weights is None else prepared.weights
    sample = RuleSample(table, weights * class_factors, prepared.groups)
    return sample, expanded_indices is not None, [*notes, *prepared.notes]


def _encode_with_requested_bins(dataset: Dataset) -> DecisionTable:
    """Return `dataset` encoded. Numeric columns are binned only if --bins, --binning or --cuts requests it."""
    if isinstance(dataset.options.bins, int) or dataset.options.binning != ReadOptions().binning:
        return dataset.binned
    return dataset.encode_table([column.encoding.cuts for column in dataset.conditions])


def _build_supported_rules(
    dataset: Dataset, premises: list[dict[str, Condition]], frequencies: IntArray | None, min_support: int
) -> list[Rule]:
    """Return the rules for `premises` and a default rule, with their metrics on `dataset`.

    While a rule has less than `min_support`, the weakest is dropped; if that is the default rule, its predecessor is.
    """
    assert dataset.encoded_decision is not None
    decision, classes = dataset.encoded_decision
    columns = dict(zip(dataset.names, dataset.conditions, strict=True))
    while True:
        with_default = [*premises, {}]
        rule_indices = find_first_matches(with_default, columns, len(classes))
        rules = build_rules_with_metrics(with_default, rule_indices, decision, classes, dataset.weights, frequencies)
        weakest_index = min(range(len(rules)), key=lambda index: rules[index].support)
        if rules[weakest_index].support >= min_support or not premises:
            return rules
        del premises[min(weakest_index, len(premises) - 1)]
