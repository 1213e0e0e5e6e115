"""Dynamically adjusted approximate reducts (Janusz and Ślęzak, 2015). A *probe* is a permuted copy of an attribute."""

import math

import numpy as np
from numpy.random import Generator

from rsr.base import progress
from rsr.base.threads import map_in_threads
from rsr.roughsets import measures
from rsr.roughsets.criteria import Problem
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding, prune_to_goal
from rsr.roughsets.search.greedy import GreedyStep, iterate_forward_steps

_CELLS_PER_BATCH = 1 << 17  # Probes x rows that one thread scores at a time.
_BATCHES_PER_ROUND = 16  # Batches that reuse one permutation.
_EARLY_STOP_DEVIATIONS = 20  # With a lead of this many standard deviations, more probes cannot change the outcome.


def find_reduct(
    goal: RegionGoal[Blocks], probes: int | None = None, significance: float | None = None, seed: int = 0
) -> Finding:
    """Return attributes selected by entropy until one fails a permutation test of `probes` probes at `significance`."""
    problem = goal.problem
    # The best of m irrelevant attributes beats all but 1/m of its probes, so the default level must be lower than that.
    significance = min(0.05, 0.2 / max(len(problem.attribute_names), 1)) if significance is None else significance
    probes = probes or max(100, min(50_000, math.ceil(2 / max(significance, 1e-9))))
    rng = np.random.default_rng(seed)
    steps: list[GreedyStep] = []
    for step, before, _ in iterate_forward_steps(goal.criterion.replace_measure(measures.compute_conditional_entropy)):
        if _is_due_to_chance(before, step, probes, int(significance * probes), rng):
            stop_reason = (
                f"The best next attribute, {problem.attribute_names[step.attribute]}, does no better than chance."
            )
            return Finding(_prune_by_entropy(problem, before), stop_reason, steps=steps)
        steps.append(step.divide_score(problem.total_weight))
    return prune_to_goal(goal, steps)


def _is_due_to_chance(blocks: Blocks, step: GreedyStep, probes: int, max_matches: int, rng: Generator) -> bool:
    """Return whether more than `max_matches` of `probes` probes reduce the entropy of `blocks` as much as `step`."""
    assert step.score is not None
    column = blocks.universe.codes[step.attribute]
    value_count = blocks.universe.cardinalities[step.attribute]
    batch_size = max(1, min(_CELLS_PER_BATCH // blocks.active_row_count, len(column) // 16))
    match_count = 0
    tested_count = 0
    while tested_count < probes and match_count <= max_matches:
        progress.report_progress(
            f"Testing attribute {len(blocks.attributes) + 1} against chance", tested_count / probes
        )
        # Permuting costs more than counting, so one permutation yields several probes by random rotation.
        permuted = rng.permutation(column)
        rotations = np.lib.stride_tricks.sliding_window_view(np.tile(permuted, 2), blocks.active_row_count)
        count = min(probes - tested_count, max(batch_size, min(batch_size * _BATCHES_PER_ROUND, len(column) // 16)))
        offsets = np.array_split(rng.choice(len(column), count, replace=False), -(-count // batch_size))
        batches = (rotations[batch_offsets] for batch_offsets in offsets)
        parallel = len(offsets) > 1
        scores = map_in_threads(
            lambda batch: blocks.counter.compute_totals(measures.compute_conditional_entropy, batch, value_count),
            batches,
            parallel,
        )
        entropies = np.concatenate(scores)
        match_count += int(np.count_nonzero(entropies <= step.score * (1 + 1e-12)))
        tested_count += count
        lead = entropies.min() - step.score
        if count >= _BATCHES_PER_ROUND and lead > _EARLY_STOP_DEVIATIONS * entropies.std() > 0:
            break
    return match_count > max_matches


def _prune_by_entropy(problem: Problem[Blocks], blocks: Blocks) -> tuple[int, ...]:
    """Return the attributes of `blocks` after removing, from left to right, those that do not affect the entropy."""
    kept = sorted(blocks.attributes)
    entropy = blocks.compute_measure(measures.compute_conditional_entropy)
    for attribute in list(kept):
        reduced = problem.initial_granulation.add_attributes([other for other in kept if other != attribute])
        if reduced.compute_measure(measures.compute_conditional_entropy) <= entropy * (1 + 1e-12):
            kept.remove(attribute)
    return tuple(kept)
