"""Greedy forward selection until a criterion is met, and backward elimination of redundant attributes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rsr.base import progress
from rsr.base.arrays import FloatArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.granulation import Granulation, GranulationT

_TIE_TOLERANCE = 1e-12  # Relative difference below which non-integer scores count as equal.


class GreedyStep(NamedTuple):
    attribute: int
    score: float | None = None  # The method's measure after adding `attribute`.

    def divide_score(self, divisor: float) -> GreedyStep:
        return self if self.score is None else GreedyStep(self.attribute, self.score / divisor)


def find_first_minimum(scores: FloatArray) -> int:
    """Return the index of the first minimum of `scores`. Integers compare exactly, others within `_TIE_TOLERANCE`."""
    minimum = float(scores.min())
    is_integral = minimum == int(minimum) and bool((scores == np.rint(scores)).all())
    return int(np.argmax(scores <= minimum + (0 if is_integral else _TIE_TOLERANCE * max(1, abs(minimum)))))


def _choose_step(criterion: Criterion, granulation: Granulation, candidates: Sequence[int]) -> GreedyStep:
    scores = granulation.score_candidates(criterion.measure, candidates)
    best_index = find_first_minimum(scores)
    return GreedyStep(candidates[best_index], float(scores[best_index]))


def iterate_forward_steps(
    criterion: Criterion[GranulationT],
) -> Iterator[tuple[GreedyStep, GranulationT, GranulationT]]:
    """Add the best candidate until `criterion` is met; yield each step with the granulations before and after it.

    Selection continues at zero gain, because no single attribute helps in an XOR table. Ties go to the leftmost.
    """
    before = criterion.initial_granulation
    unused = list(criterion.candidates)
    while not criterion.is_met(before):
        completed_fraction = (
            1 - (before.boundary_weight - criterion.allowance) / criterion.initial_granulation.boundary_weight
        )
        progress.report_progress(f"Choosing attribute {len(before.attributes) + 1}", completed_fraction)
        step = _choose_step(criterion, before, unused)
        unused.remove(step.attribute)
        after = before.add_attributes([step.attribute])
        yield step, before, after
        before = after


def select_forward(
    criterion: Criterion[GranulationT], should_stop: Callable[[GranulationT], bool] = lambda _: False
) -> list[GreedyStep]:
    """Return the greedy steps until `criterion` is met or `should_stop` is true for the granulation."""
    if should_stop(criterion.initial_granulation):
        return []
    steps = []
    for step, _, after in iterate_forward_steps(criterion):
        steps.append(step)
        if should_stop(after):
            break
    return steps


def rank_attributes(criterion: Criterion, attributes: Sequence[int]) -> AttributeIndices:
    """Return all `attributes` in the order in which forward selection would add them."""
    granulation = criterion.initial_granulation
    unused = list(attributes)
    ranked = []
    while unused:
        ranked.append(_choose_step(criterion, granulation, unused).attribute)
        unused.remove(ranked[-1])
        granulation = granulation.add_attributes(ranked[-1:])
    return tuple(ranked)


def find_shortest_prefix(criterion: Criterion, attributes: Sequence[int]) -> AttributeIndices:
    """Return the shortest prefix of `attributes` that meets `criterion`."""
    granulation = criterion.initial_granulation
    length = 0
    while not criterion.is_met(granulation):
        granulation = granulation.add_attributes([attributes[length]])
        length += 1
    return tuple(attributes[:length])


def prune_attributes(criterion: Criterion, attributes: Sequence[int]) -> AttributeIndices:
    """Return a minimal subset of the sufficient `attributes`, removing each redundant one in the given order."""

    def prune_slice(base: Granulation, remaining: Sequence[int]) -> AttributeIndices:
        # Bisection gives the same result as one-by-one removal, and removes a redundant half with one test.
        if criterion.is_met(base):
            return ()
        if len(remaining) == 1:
            return tuple(remaining)
        progress.report_progress("Removing redundant attributes")
        left, right = remaining[: len(remaining) // 2], remaining[len(remaining) // 2 :]
        kept_left = prune_slice(base.add_attributes(right), left)
        return kept_left + prune_slice(base.add_attributes(kept_left), right)

    return prune_slice(criterion.initial_granulation, attributes)
