"""Rounding of the cuts in numeric conditions, where the increase in loss is within noise."""

import math
import sys

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.base.rounding import find_roundest_number
from rsr.base.table import Attribute, ColumnKind
from rsr.induction.compact.conditions import Premise, RangeCondition, remove_condition
from rsr.induction.compact.rule_list import RuleList, RuleTrainingSet


def round_cuts(rules: RuleList) -> RuleList:
    """Return `rules` with cuts moved to round numbers. An exact list stays exact."""
    for index in range(len(rules.premises)):
        others = rules.remove_rule(index)
        for bound in [condition for condition in rules.premises[index] if isinstance(condition, RangeCondition)]:
            premise = rules.premises[index]
            rounded = _round_cut(others, rules.counts[index], index, premise, bound)
            if rounded != bound:
                updated = rules.replace_rule(index, tuple(rounded if other == bound else other for other in premise))
                if updated.is_exact or not rules.is_exact:
                    rules = updated
    return rules


def _round_cut(
    others: RuleList, counts: FloatArray, index: int, premise: Premise, bound: RangeCondition
) -> RangeCondition:
    """Return `bound` at its roundest tolerable cut. Its rule has `premise`, class `counts` and `index` in `others`."""
    training = others.training
    attribute = training.search.table.attributes[bound.attribute]
    is_lower_bound = bound.first > 0
    code_above = bound.first if is_lower_bound else bound.last + 1  # The smallest code above the cut.
    if code_above == attribute.numeric_code_count or attribute.encoding.cuts is not None:
        return bound
    _, cut = decode_bound(attribute, code_above, is_lower_bound)
    if _is_single_digit(cut):
        return bound

    is_matched = training.match_premise(remove_condition(premise, bound))
    loss_deltas = others.compute_loss_deltas(training.estimate_probabilities(counts), index)
    row_gains, row_losses = (deltas.filter_by_table_mask(is_matched) for deltas in loss_deltas)
    codes, gains, losses = training.search.accumulate_by_code(bound.attribute, False, row_gains, row_losses)
    if not len(codes):
        return bound
    gains_below = np.append(0, gains - losses)  # Entry i is for the cut with i of `codes` below it.
    net_gains = gains_below[-1] - gains_below if is_lower_bound else gains_below
    current = int(codes.searchsorted(code_above))
    rejected = np.flatnonzero(net_gains < net_gains[current] - _compute_tolerance(training, counts, net_gains[current]))
    first = int(rejected[rejected < current].max(initial=-1)) + 1
    last = int(rejected[rejected > current].min(initial=len(net_gains))) - 1
    min_code = int(codes[first - 1]) if first else 0
    max_code = int(codes[last]) if last < len(codes) else attribute.numeric_code_count - 1

    numbers = attribute.numbers
    cut = _find_roundest_cut(float(numbers[min_code]), float(numbers[max_code]), cut, attribute.encoding.kind)
    candidates = [int(numbers.searchsorted(cut, "left"))]
    if attribute.encoding.kind == "numeric":  # Values equal to the cut may go to either side.
        candidates.append(int(numbers.searchsorted(cut, "right")))
    allowed = [code for code in candidates if min_code < code <= max_code]
    code_above = max(allowed, key=lambda code: net_gains[codes.searchsorted(code)], default=code_above)
    return bound._replace(first=code_above) if is_lower_bound else bound._replace(last=code_above - 1)


def _compute_tolerance(training: RuleTrainingSet, counts: FloatArray, gain: float) -> float:
    """Return the loss that rounding may add to a rule with class `counts` and `gain`. A pure rule gets no new error."""
    impurity = float(training.compute_impurity(counts))
    noise = impurity / (float(counts.sum()) + 1e-12)
    return 0.2 + min(2 * noise + 0.005 * max(gain, 0), impurity)


def _is_single_digit(number: float) -> bool:
    return number.is_integer() and abs(number) < 10


def decode_bound(attribute: Attribute, code_above: int, is_lower_bound: bool) -> tuple[str, float]:
    """Return the roundest comparison, such as (">=", 4), that separates the codes below `code_above` from the rest."""
    if attribute.encoding.cuts is not None:
        return ">" if is_lower_bound else "<=", attribute.encoding.cuts[code_above - 1]
    low, high = attribute.numbers[code_above - 1 : code_above + 1].tolist()
    kind = attribute.encoding.kind
    included = high if is_lower_bound else low
    if kind != "numeric" or high - low != 1:
        cut = _find_roundest_cut(low, high, low / 2 + high / 2, kind)
    elif _is_single_digit(included):  # Prefer `>= 6` to `> 5`, but `> 60` to `>= 61`.
        cut = included
    else:
        cut = _find_roundest_cut(low, high, included, kind)
    if cut == low:
        return ">" if is_lower_bound else "<=", cut
    return ">=" if is_lower_bound else "<", cut


def _find_roundest_cut(low: float, high: float, preferred: float, kind: ColumnKind) -> float:
    """Return the roundest number in [`low`, `high`], closest to `preferred`. Dates and times exclude `low`: no `>`.

    >>> [_find_roundest_cut(*limits, "numeric") for limits in [(38.2, 50, 39), (-3, 8, 7), (3, math.inf, 4)]]
    [50.0, 0.0, 5.0]
    """
    if math.isinf(low) or math.isinf(high):  # All cuts beyond the finite end are equivalent, so stay close to it.
        finite_end = float(np.nan_to_num(min(low, high, key=abs), posinf=0, neginf=0))
        radius = abs(finite_end) + 1
        low = max(low, finite_end - radius, -sys.float_info.max)
        high = min(high, finite_end + radius, sys.float_info.max)
        preferred = finite_end
    min_cut = low if kind == "numeric" else math.nextafter(low, math.inf)
    return find_roundest_number(min_cut, math.nextafter(high, math.inf), min(max(preferred, min_cut), high), kind)
