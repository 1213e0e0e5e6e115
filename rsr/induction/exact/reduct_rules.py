"""Rule induction from a reduct: each rule is a row's values on the reduct, without the redundant conditions."""

from collections.abc import Iterator

from rsr.base.arrays import BoolArray, IntArray
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.induction.exact import Conditions, EncodedRule
from rsr.induction.exact.covering import cover_classes
from rsr.induction.exact.matching import ConditionMatcher, build_row_conditions
from rsr.roughsets.engine import bitsets


def induce_rules(
    table: DecisionTable, reduct: AttributeIndices, extra_attributes: AttributeIndices
) -> Iterator[EncodedRule]:
    """Return the rules on `reduct`, whose most useful attribute is first. Conditions are dropped from the last on.

    A reduct preserves the positive region but not class probabilities, so possible rules may use `extra_attributes`.
    """
    matcher = ConditionMatcher(table.codes, table.row_count)

    def propose_premises(
        positive_rows: IntArray, is_uncovered: BoolArray, is_negative: BoolArray
    ) -> Iterator[Conditions]:
        negatives = bitsets.pack_bits(is_negative)
        for row in positive_rows.tolist():
            if is_uncovered[row]:
                conditions = matcher.prune_conditions(build_row_conditions(table, row, reduct), negatives)
                yield matcher.widen_intervals(table, conditions, negatives)

    return cover_classes(table, reduct, matcher, propose_premises, extra_attributes)
