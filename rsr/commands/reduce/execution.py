"""Run a reduction method and build the verified `Reduction` from its solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from rsr.base.formatting import format_count, format_list
from rsr.base.options import MethodParameters
from rsr.base.stopwatch import Stopwatch
from rsr.base.table import format_number
from rsr.commands.reduce.result import Reduction
from rsr.evaluation.leakage import format_leakage_notes
from rsr.pipeline.backend import Backend
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.notes import collect_table_notes, format_dependency_shortfall
from rsr.pipeline.search import search_reduct
from rsr.pipeline.verification import compute_chance_dependency, verify_positive_region
from rsr.roughsets.methods import Method
from rsr.roughsets.runtime_estimate import announce_slow_runtime
from rsr.roughsets.solver import Solution
from rsr.serialization.table import build_saved_reading
lazy from rsr.commands.reduce.explanation import add_explanation


def run_method(
    backend: Backend,
    encoded: EncodedDataset,
    method: Method,
    parameters: MethodParameters,
    stopwatch: Stopwatch,
    explain: bool = False,
) -> Reduction:
    """Return the verified result of `method` on `encoded`, with all notes and the timings of `stopwatch`."""
    problem = encoded.problem
    announce_slow_runtime(problem)
    with stopwatch.time_stage("core"):
        _ = problem.core  # Fills the cached property, so that the core is timed separately.
    with stopwatch.time_stage("reduce"):
        solution = search_reduct(encoded, method, parameters)
    with stopwatch.time_stage("verify"):
        result = build_reduction(backend, encoded, method, parameters, solution)
        notes = [*collect_table_notes(encoded), *result.notes]
    if encoded.table.decision is not None and problem.is_partition and result.dependency == 1:
        notes += format_leakage_notes(result.reduct, len(problem.attribute_names))
    if explain:
        with stopwatch.time_stage("explain"):
            result = add_explanation(result, backend, encoded, solution)
    return replace(result, notes=notes, timings=stopwatch.get_timings())


def build_reduction(
    backend: Backend, encoded: EncodedDataset, method: Method, parameters: MethodParameters, solution: Solution
) -> Reduction:
    """Return `solution` as a result, with its metrics recomputed from the initial granulation and verified."""
    problem = encoded.problem
    attributes = solution.attributes
    verdict = solution.verdict
    boundary_weight, losses = solution.region_goal.measure_attributes(attributes)
    recount = verify_positive_region(backend, encoded, attributes, boundary_weight)

    notes = [*solution.notes, *_format_unproven_notes(solution, parameters)]
    dependency = encoded.full_dependency
    if boundary_weight > problem.full_granulation.boundary_weight + problem.rounding_tolerance:
        dependency = (problem.total_weight - boundary_weight) / problem.total_weight
        shortfall = format_dependency_shortfall(dependency, encoded.full_dependency)
        notes.append(f"{shortfall}: part of the positive region is lost.")
    if verdict.is_reduct and verdict.redundant_attributes:
        redundant_names = encoded.get_attribute_names(verdict.redundant_attributes)
        notes.append(f"Redundant, but kept because of --require: {format_list(redundant_names)}.")
    significance = {
        problem.attribute_names[attribute]: loss / problem.total_weight for attribute, loss in losses.items()
    }
    encodings = encoded.get_encodings(attributes)
    return Reduction(
        table=encoded.summary,
        method=method.name,
        core=encoded.get_attribute_names(problem.core),
        reduct=encoded.get_attribute_names(attributes),
        dependency=dependency,
        full_dependency=encoded.full_dependency,
        chance_dependency=compute_chance_dependency(backend, encoded, attributes, recount, parameters),
        preserves=solution.goal.name,
        is_reduct=verdict.is_reduct,
        minimum=verdict.is_minimum,
        lower_bound=verdict.lower_bound,
        significance=significance,
        parameters=_serialize_parameters(
            method.filter_parameters(parameters), encoded.get_attribute_names(solution.required)
        ),
        encodings=encodings,
        reading=build_saved_reading(encoded.dataset, encodings),
        details=_build_details(solution, encoded) or None,
        notes=notes,
        timings={},
    )


def _build_details(solution: Solution, encoded: EncodedDataset) -> dict[str, Any]:
    """Return the method-specific details of `solution`, with its costs if it has any."""
    details = dict(solution.details)
    verdict = solution.verdict
    if verdict.cost is not None and verdict.cost_lower_bound is not None:
        details |= {"cost": float(verdict.cost), "cost_lower_bound": float(verdict.cost_lower_bound)}
    if (costs := solution.costs) is not None:
        names = encoded.problem.attribute_names
        attributes = solution.attributes
        details["costs"] = {names[attribute]: float(costs[attribute]) for attribute in attributes}
        details["full_cost"] = float(sum(costs))
        details["saving"] = float(sum(cost for attribute, cost in enumerate(costs) if attribute not in attributes))
    return details


def _format_unproven_notes(solution: Solution, parameters: MethodParameters) -> list[str]:
    """Return a note with the reason and the bound if an exact method did not prove `solution` minimal."""
    verdict = solution.verdict
    proof = solution.proof
    if proof is None or verdict.is_minimum:
        return []
    if verdict.cost is None or verdict.cost_lower_bound is None:
        verb = "is" if verdict.lower_bound == 1 else "are"
        bounds = f"{format_count(len(solution.attributes), 'attribute')}; at least {verdict.lower_bound} {verb} needed"
    else:
        min_cost = format_number(float(verdict.cost_lower_bound))
        bounds = f"cost {format_number(float(verdict.cost))}; every reduct costs at least {min_cost}"
        selected_candidates = sorted({*solution.attributes} & {*proof.candidates})
        is_minimal_after_rounding = proof.bound == proof.integer_costs.compute_total(selected_candidates)
        if is_minimal_after_rounding:
            return [f"Not proven cheapest, as --cost has too many digits for exact sums: {bounds}. Round the costs."]
    limit_name = "default work limit" if parameters.time_limit is None else "time limit"
    return [f"Not proven minimal within the {limit_name}: {bounds}. --time-limit SECONDS extends the search."]


def _serialize_parameters(parameters: dict[str, Any], required_names: list[str]) -> dict[str, Any]:
    """Return `parameters` as JSON values, without `cost` and with `required_names` as `require`."""
    document = {
        name: np.asarray(value).tolist() for name, value in parameters.items() if name not in ("cost", "require")
    }
    if required_names:
        document["require"] = required_names
    return document
