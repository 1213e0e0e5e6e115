"""Attribute ranking by Dempster-Shafer fusion of entropies (Wu, Wu and Huang, 2016)."""

import math
from dataclasses import replace

import numpy as np

from rsr.base.arrays import FloatArray
from rsr.roughsets import measures
from rsr.roughsets.goals import CriterionGoal, RegionGoal
from rsr.roughsets.reducers import Finding, build_published_finding, prune_to_goal
from rsr.roughsets.search.greedy import GreedyStep, find_shortest_prefix


def find_reduct(goal: RegionGoal, gamma: float = 1, as_published: bool = False) -> Finding:
    """Return attributes added by descending pignistic probability until E(B) = H(B|d) equals that of all attributes."""
    problem = goal.problem
    criterion = problem.build_distinct_rows_criterion(within_classes=True)
    to_nats = math.log(2) / problem.total_weight  # The measure is in bits times the row count.
    leave_one_out = dict(criterion.iterate_leave_one_out(problem.attributes))
    full_entropy = criterion.initial_granulation.compute_measure(measures.compute_conditional_entropy) * to_nats
    single = np.maximum(
        full_entropy
        - criterion.initial_granulation.score_candidates(measures.compute_conditional_entropy, problem.attributes)
        * to_nats,
        0,
    )
    complement = np.full(len(problem.attributes), full_entropy)
    for attribute, blocks in leave_one_out.items():
        complement[attribute] = max(
            full_entropy - blocks.compute_measure(measures.compute_conditional_entropy) * to_nats, 0
        )
    belief, plausibility, pignistic = fuse_evidence(gamma * single, gamma * complement)

    core = tuple(leave_one_out)
    ranking = np.argsort(-pignistic.round(12), kind="stable").tolist()
    candidates = [attribute for attribute in ranking if attribute not in leave_one_out]
    added = find_shortest_prefix(criterion.fix_attributes(core), candidates)
    if not as_published:
        added += find_shortest_prefix(goal.criterion.fix_attributes([*core, *added]), candidates[len(added) :])
    steps = [GreedyStep(attribute, float(pignistic[attribute])) for attribute in added]
    evidence = {
        problem.attribute_names[i]: {
            "rank": rank,
            "belief": belief[i],
            "plausibility": plausibility[i],
            "score": pignistic[i],
        }
        for rank, i in enumerate(ranking, 1)
    }
    if as_published:
        finding = build_published_finding(CriterionGoal("granularity", criterion), steps)
    else:
        finding = prune_to_goal(goal, steps, initial_attributes=core)
    return replace(finding, explanation={"evidence": evidence})


def fuse_evidence(single: FloatArray, complement: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each attribute's belief, plausibility and pignistic probability under Dempster's rule.

    `single` is the entropy of each attribute alone, and `complement` that of all the others. With t = exp(-complement)
    and u = (exp(single) - 1) t, attribute a has the singleton mass u_a. Its part of the mass of larger sets is t_a
    times the integral over [0, 1] of the product of (1 - t_b s) over the other attributes b.
    """
    if not len(single):
        return single, single, single
    t = np.exp(-complement)
    nodes, weights = np.polynomial.legendre.leggauss(64)
    upper_limit = min(1, 45 / max(float(t.sum()), 1))  # Beyond this, the product is below the rounding error.
    log_factors = np.log1p(-np.outer((nodes + 1) * upper_limit / 2, t))
    integrals = (weights * upper_limit / 2) @ np.exp(log_factors.sum(axis=1, keepdims=True) - log_factors)
    prefix_products = np.cumprod([1, *(1 - t[:-1])])
    suffix_products = np.cumprod([1, *(1 - t[:0:-1])])[::-1]
    # The common factor exp(-shift) cancels, and prevents overflow for a large gamma.
    shift = (single - complement).max()
    scaled_t = np.exp(-complement - shift)
    singleton_mass = np.exp(single - complement - shift) * -np.expm1(-single)
    total_mass = (singleton_mass + scaled_t * integrals).sum()
    belief = (singleton_mass + scaled_t * prefix_products * suffix_products) / total_mass
    plausibility = (singleton_mass + scaled_t) / total_mass
    pignistic = (singleton_mass + scaled_t * integrals) / total_mass
    return belief, plausibility, pignistic
