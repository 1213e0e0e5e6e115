"""Run a method on a problem. The goal is built once here, and both the search and the verification use it."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from rsr.base import deadline
from rsr.base.errors import InputError
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.roughsets.criteria import Problem
from rsr.roughsets.engine.partition import create_initial_blocks
from rsr.roughsets.goals import Goal, RegionGoal
from rsr.roughsets.methods import NEIGHBOURHOOD_PARAMETERS, Method
from rsr.roughsets.reducers import Finding
from rsr.roughsets.verification import Verdict, verify_finding

# These define the table, its relation or the goal, so they are not passed to `find_reduct`.
_PROBLEM_PARAMETERS = ("weight", "certainty", "epsilon", *NEIGHBOURHOOD_PARAMETERS)
_MAX_EXPANDED_ROWS = 5_000_000  # Bounds the memory for repeating rows by their frequency weights.


@dataclass(frozen=True, kw_only=True)
class Solution(Finding):
    """A finding with the goal, required attributes and costs that it is verified against. `attributes` are sorted."""

    region_goal: RegionGoal
    required: AttributeIndices
    costs: Sequence[Fraction] | None

    @property
    def goal(self) -> Goal:
        return self.custom_goal or self.region_goal

    @cached_property
    def verdict(self) -> Verdict:
        return verify_finding(self.goal, self.attributes, self.required, self.proof, self.costs)


def solve_problem(problem: Problem, method: Method, parameters: dict[str, Any]) -> Solution:
    """Return the solution of `method`. In `parameters`, `require` has indices and `cost` a fraction per attribute."""
    goal = RegionGoal(problem, parameters.get("epsilon", 0))
    search_parameters = parameters.keys() - _PROBLEM_PARAMETERS
    arguments = {name: parameters[name] for name in method.parameters if name in search_parameters}
    reducer = importlib.import_module(f"rsr.roughsets.reducers.{method.name.replace('-', '_')}")
    with deadline.enforce_time_limit(parameters.get("time_limit")):
        search_goal = _expand_weighted_rows(goal, method) if method.samples_rows else goal
        finding: Finding = reducer.find_reduct(search_goal, **arguments)
    fields: dict[str, Any] = vars(finding) | {"attributes": tuple(sorted(finding.attributes))}
    return Solution(**fields, region_goal=goal, required=parameters.get("require", ()), costs=parameters.get("cost"))


def _expand_weighted_rows(goal: RegionGoal, method: Method) -> RegionGoal:
    """Return `goal` on a table whose rows are repeated by their frequency weights, if it has any."""
    problem = goal.problem
    table = problem.table
    if table.weights is None or table.classes is None or not table.weights_are_counts:
        return goal
    if problem.total_weight > _MAX_EXPANDED_ROWS:
        cause = (
            f"--weight sums to {problem.total_weight:,} rows, but {method.name} supports at most {_MAX_EXPANDED_ROWS:,}"
        )
        raise InputError(cause, "Choose another method.")
    codes = table.codes.repeat(table.weights, axis=1)
    expanded = DecisionTable(table.attributes, codes, table.decision, table.classes.repeat(table.weights))
    return RegionGoal(
        Problem(create_initial_blocks(expanded), problem.attribute_names, problem.total_weight, expanded), goal.epsilon
    )
