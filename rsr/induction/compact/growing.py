"""Greedy growth and optimization of a rule list."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from rsr.base import progress
from rsr.base.arrays import FloatArray
from rsr.induction.compact.condition_search import ConditionScorer, RowLossDeltas
from rsr.induction.compact.conditions import Premise, remove_condition
from rsr.induction.compact.rule_list import RuleCandidate, RuleList, RuleTrainingSet

MAX_REGROWN_RULES = 15  # The rules of a longer list are only revised: regrowing them costs more than it gains.
_MAX_CONDITIONS = 6  # Per rule.
_MAX_CLASSES = 64  # Rules are grown only for this many of the most frequent classes.
_LOOKAHEAD = 3  # Growth stops after this many consecutive steps without improvement.
_NEARLY_EXACT_LOSS = 100  # Up to this loss a list may still become exact, so it accepts rules of negative utility.
_MAX_COLUMN_REMOVALS = 8  # Attempts to regrow an exact list without one of its columns.
_COVERAGE_EXPONENTS = (0.5, 1.5)  # Each rule is grown twice: favoring narrow, pure conditions, then broad ones.


class _RuleObjective(NamedTuple):
    """The kind of rule to grow."""

    decision: int
    is_exception: bool  # Whether the rule may override existing rules, rather than cover only unmatched rows.


def grow_rule_lists(training: RuleTrainingSet) -> Iterator[RuleList]:
    """Yield the empty list for `training`, then each previous list with the best additional rule.

    The search is lazy greedy: a new rule changes the utility of most others little, so each objective's last utility
    serves as its estimate, and only the objectives with the highest estimates are searched again.
    """
    rules = RuleList.create_from_premises(training, ())
    class_count = min(_MAX_CLASSES, np.count_nonzero(training.class_weights))
    decisions = np.argsort(-training.class_weights, kind="stable")[:class_count].tolist()
    estimates = {_RuleObjective(decision, False): np.inf for decision in decisions}
    while True:
        yield rules
        if rules.is_exact:
            return
        if len(rules.premises) == 1:
            estimates |= {_RuleObjective(decision, True): np.inf for decision in decisions}
        best = None
        for objective in sorted(estimates, key=estimates.__getitem__, reverse=True):
            if best is not None and best.utility >= max(estimates[objective], 0):
                break
            candidate = _grow_rule(rules, objective)
            estimates[objective] = candidate.utility if candidate else -np.inf
            best = _choose_better(best, candidate)
        if best is None:
            return
        best = _revise_rule(rules, best)
        if best.utility < 0 and rules.loss > _NEARLY_EXACT_LOSS:
            return
        rules = rules.insert_rule(best)


def _choose_better(current: RuleCandidate | None, candidate: RuleCandidate | None) -> RuleCandidate | None:
    if candidate is None or not candidate.has_gain:
        return current
    return candidate if current is None or candidate.utility > current.utility + 1e-9 else current


def _grow_rule(rules: RuleList, objective: _RuleObjective) -> RuleCandidate | None:
    progress.report_progress("Making rules")
    one_hot = np.zeros(len(rules.training.class_weights))
    one_hot[objective.decision] = 1
    row_gains, row_losses = rules.compute_loss_deltas(one_hot, 0 if objective.is_exception else len(rules.premises))
    best = None
    for exponent in _COVERAGE_EXPONENTS:
        best = _choose_better(best, _specialize_rule(rules, row_gains, row_losses, exponent))
    return best


def _specialize_rule(
    rules: RuleList, row_gains: RowLossDeltas, row_losses: RowLossDeltas, coverage_exponent: float
) -> RuleCandidate | None:
    """Add conditions greedily by FOIL gain, and return the prefix with the highest utility; None if none has a gain."""
    search = rules.training.search
    premise: Premise = ()
    best = None
    while len(row_gains.rows) and len(row_losses.rows) and len(premise) < _MAX_CONDITIONS:
        if len(premise) - (len(best.premise) if best else 0) == _LOOKAHEAD:
            break
        scorer = _create_foil_scorer(row_gains, row_losses, coverage_exponent, rules.training.min_support)
        condition = search.find_best_condition(row_gains, row_losses, scorer, penalty=1)
        if condition is None or condition in premise:
            break
        premise = (*premise, condition)
        row_gains = search.filter_by_condition(condition, row_gains)
        row_losses = search.filter_by_condition(condition, row_losses)
        best = _choose_better(best, rules.evaluate_premise(premise))
    return best


def _create_foil_scorer(
    row_gains: RowLossDeltas, row_losses: RowLossDeltas, coverage_exponent: float, min_support: int
) -> ConditionScorer:
    """Return a scorer for FOIL gain (Quinlan, 1990): the covered gain times the increase in log precision.

    The covered fraction of `row_gains` is raised to `coverage_exponent`, which is 1 in FOIL.
    """
    total_gain = row_gains.amounts.sum()
    precision = total_gain / (total_gain + row_losses.amounts.sum())
    min_gain = total_gain * min_support / len(row_gains.rows) - 1e-9 if min_support > 1 else 1e-9

    def compute_foil_gain(gains: FloatArray, losses: FloatArray) -> FloatArray:
        coverage = total_gain * (abs(gains) / total_gain) ** coverage_exponent
        scores: FloatArray = coverage * np.log((gains + 1e-9) / ((gains + losses + 1e-6) * precision))
        scores[gains < min_gain] = -np.inf
        return scores

    return compute_foil_gain


def _revise_rule(rules: RuleList, rule: RuleCandidate) -> RuleCandidate:
    """Return `rule` after trying to drop or replace each condition given the others, and to add one."""
    training = rules.training
    loss_deltas = rules.compute_loss_deltas(training.estimate_probabilities(rule.counts), rule.index)
    for removed in (*rule.premise, None):
        remaining = remove_condition(rule.premise, removed)
        if len(remaining) == _MAX_CONDITIONS:
            break
        is_matched = training.match_premise(remaining)
        row_gains, row_losses = (deltas.filter_by_table_mask(is_matched) for deltas in loss_deltas)
        added = training.search.find_best_condition(row_gains, row_losses, np.subtract, rule.condition_penalty)
        variants = []
        if remaining and removed is not None:
            variants.append(remaining)
        if added is not None and added not in rule.premise:
            variants.append((*remaining, added))
        for variant in variants:
            rule = _choose_better(rule, rules.evaluate_premise(variant)) or rule
    return rule


def optimize_rule_list(rules: RuleList) -> RuleList:
    """Return `rules` with each rule revised, replaced or dropped given the others. An exact list stays exact."""
    for premise in rules.premises:
        others = rules.remove_rule(rules.premises.index(premise))
        rule = others.evaluate_premise(premise)
        if rule.has_gain:
            is_short = len(rules.premises) <= MAX_REGROWN_RULES
            rule = _find_best_replacement(others, rule) if is_short else _revise_rule(others, rule)
        is_needed = rule.has_gain and (rule.utility > 0 or (rules.is_exact and not others.is_exact))
        updated = others.insert_rule(rule) if is_needed else others
        if updated.is_exact or not rules.is_exact:
            rules = updated
    return rules


def minimize_columns(rules: RuleList, max_length: int) -> RuleList:
    """Return the simplest exact list of at most `max_length` rules from regrowing `rules` without each column."""
    usage_counts = Counter(condition.attribute for premise in rules.premises for condition in premise)
    for column in sorted(usage_counts, key=usage_counts.__getitem__)[:_MAX_COLUMN_REMOVALS]:
        if column in rules.columns:
            rule_lists = grow_rule_lists(rules.training.restrict_columns(sorted(rules.columns - {column})))
            *_, longest = islice(rule_lists, len(rules.premises) + _LOOKAHEAD + 1)
            if longest.is_exact and len((regrown := optimize_rule_list(longest)).premises) <= max_length:
                rules = min(rules, regrown, key=_compute_complexity)
    return rules


def _compute_complexity(rules: RuleList) -> float:
    """Return the total condition length of `rules`, plus 2 per distinct column."""
    return sum(condition.length for premise in rules.premises for condition in premise) + 2 * len(rules.columns)


def _find_best_replacement(others: RuleList, rule: RuleCandidate) -> RuleCandidate:
    decision = int((rule.counts / (others.training.class_weights + 1e-9)).argmax())
    best = _revise_rule(others, rule)
    for is_exception in (False, True):
        if regrown := _grow_rule(others, _RuleObjective(decision, is_exception)):
            best = _choose_better(best, _revise_rule(others, regrown)) or best
    return best
