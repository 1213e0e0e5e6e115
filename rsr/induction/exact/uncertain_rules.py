"""Rule induction by merging the positive blocks of an uncertain table (Wang, Zhao and Lü, 2012)."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from rsr.base import progress
from rsr.base.table import AttributeIndices
from rsr.induction.exact import Conditions, EncodedRule
from rsr.induction.exact.matching import ConditionMatcher, get_singleton_set, is_empty, unpack_row_indices
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.partition import compute_partition
from rsr.roughsets.engine.uncertainty import UncertainTable


class _MergeableRule(NamedTuple):
    decision: int
    code_sets: tuple[frozenset[int] | None, ...]  # Per attribute of the reduct. None matches any code.

    def replace_codes(self, index: int, codes: frozenset[int] | None) -> _MergeableRule:
        return _MergeableRule(self.decision, (*self.code_sets[:index], codes, *self.code_sets[index + 1 :]))

    def build_conditions(self, reduct: AttributeIndices) -> Conditions:
        return {attribute: codes for attribute, codes in zip(reduct, self.code_sets, strict=True) if codes is not None}


def induce_rules(uncertain_table: UncertainTable, reduct: AttributeIndices) -> Iterator[EncodedRule]:
    """Yield rules on `reduct`. Unlike in the paper, merging drops a condition only if no other label then matches."""
    table = uncertain_table.table
    blocks = compute_partition(table.codes, table.value_counts, reduct)
    labels = uncertain_table.label_blocks(blocks)
    matcher = ConditionMatcher(table.codes, table.row_count)
    find_conflicting_rows = cache(lambda decision: bitsets.pack_bits(labels.take(blocks.block_ids) != decision))

    def is_consistent(rule: _MergeableRule) -> bool:
        return is_empty(matcher.match_conditions(rule.build_conditions(reduct), find_conflicting_rows(rule.decision)))

    def merge_rules(index: int, rules: list[_MergeableRule]) -> Iterator[_MergeableRule]:
        """Yield one rule for each group of `rules` that differ only in attribute `reduct[index]`."""
        groups = defaultdict[_MergeableRule, list[_MergeableRule]](list)
        for rule in rules:
            groups[rule.replace_codes(index, None)].append(rule)
        for generalized, group in groups.items():
            code_sets = [rule.code_sets[index] for rule in group]
            if len(group) == 1:
                yield group[0]
            elif None in code_sets or is_consistent(generalized):
                yield generalized
            else:
                yield generalized.replace_codes(index, frozenset().union(*filter(None, code_sets)))

    positive_blocks = np.flatnonzero(labels < uncertain_table.negative_label)
    block_codes = table.codes[list(reduct)].take(blocks.first_rows[positive_blocks], axis=1).T.tolist()
    labeled_codes = zip(labels[positive_blocks].tolist(), block_codes, strict=True)
    rules = [_MergeableRule(label, tuple(map(get_singleton_set, codes))) for label, codes in labeled_codes]
    previous_count = None
    while len(rules) != previous_count:
        previous_count = len(rules)
        for index in range(len(reduct)):
            progress.report_progress("Merging rules")
            rules = list(merge_rules(index, rules))
    for rule in rules:
        conditions = rule.build_conditions(reduct)
        yield EncodedRule(conditions, rule.decision, unpack_row_indices(matcher.match_conditions(conditions)))
