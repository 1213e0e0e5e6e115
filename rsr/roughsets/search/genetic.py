"""A genetic algorithm that searches for a small sufficient attribute set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray
from rsr.base.table import AttributeIndices
from rsr.base.threads import map_in_threads
from rsr.roughsets.criteria import Criterion

_PREFIX_GENE_COUNT = 64  # This prefix of a long chromosome is usually sufficient, so the rest need not be evaluated.
_PARALLEL_ROW_THRESHOLD = 30_000  # With more active rows, chromosomes are evaluated in threads.


class ChromosomeRank(NamedTuple):
    """Sorts like the fitness pos(B) + (m - |B|) / (m + 1), fittest first and without rounding."""

    boundary_weight: float
    size: int


class FittestChromosome(NamedTuple):
    rank: ChromosomeRank
    attributes: AttributeIndices


def iterate_generations(
    criterion: Criterion, population_size: int, crossover_rate: float, mutation_rate: float, seed: int
) -> Iterator[FittestChromosome]:
    """Yield the fittest chromosome of each generation, indefinitely. It always meets `criterion`, as the first does."""
    rng = np.random.default_rng(seed)
    candidates = np.array(criterion.candidates)
    gene_count = len(candidates)
    rank_cache: dict[bytes, ChromosomeRank] = {}

    def compute_rank(chromosome: BoolArray) -> ChromosomeRank:
        attributes = candidates[np.flatnonzero(chromosome)]
        refined = criterion.initial_granulation.add_attributes(attributes[:_PREFIX_GENE_COUNT].tolist())
        if len(attributes) > _PREFIX_GENE_COUNT and not criterion.is_met(refined):
            refined = refined.add_attributes(attributes[_PREFIX_GENE_COUNT:].tolist())
        return ChromosomeRank(max(refined.boundary_weight, criterion.allowance), len(attributes))

    def draw_masks(count: int) -> BoolArray:
        packed = rng.integers(0, 256, (count, -(-gene_count // 8)), np.uint8)
        return np.unpackbits(packed, axis=1, count=gene_count).view(bool)

    chromosomes = draw_masks(population_size)
    chromosomes[0] = True
    while True:
        keys = [np.packbits(~chromosome).tobytes() for chromosome in chromosomes]  # Ties favour leftmost attributes.
        unranked = {key: chromosome for key, chromosome in zip(keys, chromosomes, strict=True) if key not in rank_cache}
        ranks = map_in_threads(
            compute_rank, unranked.values(), criterion.initial_granulation.active_row_count > _PARALLEL_ROW_THRESHOLD
        )
        rank_cache.update(zip(unranked, ranks, strict=True))
        order = sorted(range(population_size), key=lambda index: (rank_cache[keys[index]], keys[index]))
        chromosomes = chromosomes[order]
        yield FittestChromosome(rank_cache[keys[order[0]]], tuple(candidates[chromosomes[0]].tolist()))

        # The fittest survives. The population is sorted, so the lower of two indices wins a tournament.
        parents, mates = chromosomes[rng.integers(population_size, size=(2, 2, population_size - 1)).min(axis=1)]
        crossover_masks = draw_masks(population_size - 1) & (rng.random((population_size - 1, 1)) < crossover_rate)
        children = parents ^ ((parents ^ mates) & crossover_masks)
        mutated_indices = rng.choice(children.size, rng.binomial(children.size, mutation_rate), replace=False)
        children.ravel()[mutated_indices] ^= True
        chromosomes[1:] = children
