"""Construction of a `Problem` from a table and a relation between its rows."""

from rsr.base.arrays import IntArray
from rsr.base.options import MethodParameters
from rsr.base.table import WILDCARD, Attribute, DecisionTable
from rsr.roughsets.criteria import Problem
from rsr.roughsets.engine.granulation import Granulation
from rsr.roughsets.engine.partition import compute_partition, create_initial_blocks
from rsr.roughsets.methods import Relation, is_missing_wildcard, resolve_relation
lazy from rsr.roughsets.engine.fuzzy import FuzzySpace
lazy from rsr.roughsets.engine.neighbourhoods import NeighbourhoodSpace
lazy from rsr.roughsets.engine.tolerance import AttributeTolerance

DEFAULT_RADIUS = 0.1
_FUZZY_ROUNDING_ERROR = 1e-12  # The tolerated error in one row's membership.


def create_problem(table: DecisionTable, relation: Relation, missing: str, parameters: MethodParameters) -> Problem:
    """Return the problem of `table` under a method's `relation` and the missing-value policy `missing`."""
    names = [attribute.name for attribute in table.attributes]
    total_weight = table.row_count if table.weights is None else int(table.weights.sum())
    relation = resolve_relation(relation, missing)
    if relation == "fuzzy":
        fuzzy_region = FuzzySpace(table, _resolve_classes(table)).create_granulation()
        return Problem(fuzzy_region, names, total_weight, table, relation, total_weight * _FUZZY_ROUNDING_ERROR)
    if relation == "neighbourhood":
        neighbourhoods = _create_neighbourhoods(table, parameters, is_missing_wildcard(missing))
        return Problem(neighbourhoods, names, total_weight, table, relation)
    # Without wildcards the tolerance relation is equality, for which blocks are much faster.
    if relation == "tolerance" and any(map(_has_wildcards, table.attributes)):
        neighbourhoods = _create_neighbourhoods(table, MethodParameters(radius=0), is_missing_wildcard=True)
        return Problem(neighbourhoods, names, total_weight, table, relation)
    return Problem(create_initial_blocks(table), names, total_weight, table)


def _has_wildcards(attribute: Attribute) -> bool:
    return None in attribute.tokens or WILDCARD in attribute.tokens


def _resolve_classes(table: DecisionTable) -> IntArray:
    """Return the decision codes of `table`, or one class per distinct row if it has no decision."""
    return compute_partition(table.codes, table.value_counts).block_ids if table.classes is None else table.classes


def _create_neighbourhoods(
    table: DecisionTable, parameters: MethodParameters, is_missing_wildcard: bool
) -> Granulation:
    radius = DEFAULT_RADIUS if parameters.radius is None else parameters.radius
    scale = parameters.scale is not False

    def create_tolerance(attribute: Attribute, codes: IntArray) -> AttributeTolerance:
        level = parameters.lambda_nominal if attribute.encoding.kind == "nominal" else parameters.lambda_numeric
        return AttributeTolerance.create_for_attribute(attribute, codes, radius, level or 0, scale, is_missing_wildcard)

    tolerances = list(map(create_tolerance, table.attributes, table.codes, strict=True))
    classes = _resolve_classes(table)
    class_tolerance = AttributeTolerance.create_exact(classes, int(classes.max()) + 1)
    return NeighbourhoodSpace(tolerances, class_tolerance, table.weights).create_neighbourhoods()
