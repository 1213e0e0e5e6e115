"""A genetic search over the attributes outside the core."""

from rsr.base import deadline, progress
from rsr.base.formatting import format_count
from rsr.base.threads import should_parallelize
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding
from rsr.roughsets.search.genetic import ChromosomeRank, FittestChromosome, iterate_generations
from rsr.roughsets.search.greedy import prune_attributes, select_forward

_SAMPLE_ROWS = 25_000  # On a long table, fitness is evaluated on a sample of this size.


def find_reduct(
    goal: RegionGoal,
    population: int = 50,
    generations: int = 100,
    patience: int = 20,
    crossover: float = 0.8,
    mutation: float | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> Finding:
    """Return the fittest set after `generations`, or `patience` without improvement, completed on all rows."""
    criterion = goal.criterion.fix_attributes(goal.core)
    if criterion.is_met(criterion.initial_granulation):
        return Finding(goal.core, "The core is enough.")
    mutation = 1 / len(criterion.candidates) if mutation is None else mutation
    best = FittestChromosome(ChromosomeRank(criterion.allowance, len(criterion.candidates)), criterion.candidates)
    fitness_criterion = (
        criterion.restrict_to_sample(_SAMPLE_ROWS)
        if should_parallelize(criterion.initial_granulation.active_row_count)
        else criterion
    )
    generation = 0
    last_improvement = 0
    reason = "as many as --time-limit allowed"
    evolution = iterate_generations(fitness_criterion, population, crossover, mutation, seed)
    with deadline.stop_before_deadline(reserve_seconds=(time_limit or 0) / 4):
        for generation, fittest in enumerate(evolution):
            if generation == 0 or fittest.rank < best.rank:
                last_improvement = generation
            best = fittest
            if generation == generations or generation - last_improvement == patience:
                reason = "the limit" if generation == generations else f"the last {patience} without a fitter set"
                break
            progress.report_progress("Evolving the population", generation / generations)
    completion = [step.attribute for step in select_forward(criterion.fix_attributes(best.attributes))]
    kept = prune_attributes(criterion, [*completion, *best.attributes])
    return Finding((*goal.core, *kept), f"It bred {format_count(generation, 'generation')}, {reason}.")
