"""A permutation estimate of the chance dependency. Neighbourhoods overlap, so there is no closed formula."""

from dataclasses import replace

import numpy as np

from rsr.base.options import MethodParameters
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.roughsets.methods import Relation
from rsr.roughsets.relations import create_problem

_TARGET_PERMUTED_ROWS = 2000  # A smaller table is permuted several times, to reduce the variance.
_MAX_PERMUTATIONS = 8


def estimate_chance_dependency(
    table: DecisionTable, attributes: AttributeIndices, relation: Relation, missing: str, parameters: MethodParameters
) -> float | None:
    """Return the mean dependency of `attributes` on permuted decisions, or None if `table` has no decision."""
    if table.classes is None:
        return None
    selected = tuple(table.attributes[index] for index in attributes)
    projection = replace(table, attributes=selected, codes=table.codes[list(attributes)])
    rng = np.random.default_rng(0)
    dependencies = []
    for _ in range(max(1, min(_TARGET_PERMUTED_ROWS // table.row_count, _MAX_PERMUTATIONS))):
        permuted_table = replace(projection, classes=rng.permutation(table.classes))
        problem = create_problem(permuted_table, relation, missing, parameters)
        dependencies.append(problem.compute_dependency(problem.full_granulation))
    return sum(dependencies) / len(dependencies)
