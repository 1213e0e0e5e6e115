"""Metrics of a rule list: per rule on the full table, and for the whole list on held-out rows."""

import math

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import Attribute
from rsr.evaluation.class_metrics import compute_class_hit_rates
from rsr.evaluation.standard_error import compute_standard_error
from rsr.induction.compact.cross_validation import HeldOutPredictions
from rsr.induction.rules import Condition, HeldOutScore, Rule


def build_rules_with_metrics(
    premises: list[dict[str, Condition]],
    rule_indices: IntArray,
    decision: Attribute,
    classes: IntArray,
    weights: IntArray | None,
    frequencies: IntArray | None,
) -> list[Rule]:
    """Return a rule for each of `premises`, predicting the majority class of the rows that `rule_indices` gives it.

    `weights` apply to the class fractions. `frequencies`, given for a frequency table, apply to the row counts.
    """
    labels = [str(label) for label in decision.labels]
    cells = rule_indices * len(labels) + classes
    shape = (len(premises), len(labels))
    weights_by_rule = np.bincount(cells, weights, math.prod(shape)).reshape(shape)
    counts_by_rule = np.bincount(cells, frequencies, math.prod(shape)).reshape(shape)
    class_totals = weights_by_rule.sum(axis=0)
    rules = []
    for conditions, class_weights, class_counts in zip(premises, weights_by_rule, counts_by_rule, strict=True):
        fractions = class_weights / class_weights.sum()
        ranked_classes = np.lexsort((-class_totals, -fractions))[: np.count_nonzero(fractions)].tolist()
        majority_class = ranked_classes[0]
        rule = Rule(
            conditions=conditions,
            decision=labels[majority_class],
            support=int(class_counts[majority_class]),
            confidence=float(fractions[majority_class]),
            certain=len(ranked_classes) == 1,
            lift=float(fractions[majority_class] / (class_totals[majority_class] / class_totals.sum())),
            rows=int(class_counts.sum()),
            shares={labels[code]: float(fractions[code]) for code in ranked_classes},
        )
        rules.append(rule)
    return rules


def compute_held_out_score(held_out: HeldOutPredictions, decision: Attribute) -> HeldOutScore:
    labels = [str(label) for label in decision.labels]
    weights = held_out.weights
    is_correct = held_out.predicted == held_out.actual
    return HeldOutScore(
        rows=len(is_correct),
        accuracy=float(np.average(is_correct, weights=weights)),
        accuracy_error=compute_standard_error(is_correct.astype(float), weights, held_out.groups),
        majority_accuracy=float(np.average(held_out.baseline == held_out.actual, weights=weights)),
        recall=compute_class_hit_rates(held_out.actual, is_correct, labels, weights),
        precision=compute_class_hit_rates(held_out.predicted, is_correct, labels, weights),
    )
