"""Checks whether a set of attributes preserves the dependency of a table."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rsr.base.table import AttributeIndices
from rsr.drift.baseline import DriftCheck
from rsr.pipeline.backend import Backend
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.notes import format_dependency_shortfall
from rsr.pipeline.verification import verify_positive_region

_MAX_REPORTED_CONFLICTS = 5
_MAX_SEPARATING_COLUMNS = 10


class DependencyRequirements(NamedTuple):
    min_dependency: float | None  # None requires the full dependency.
    minimal: bool
    epsilon: float = 0  # the fraction of the full dependency that may be lost


class DependencyMeasurement(NamedTuple):
    checks: list[DriftCheck]  # "dependency" and, if required, "minimal"
    columns: list[str]
    keeps_dependency: bool
    dependency: float
    boundary_weight: float
    redundant: list[str]
    conflicts: list[list[int]]  # pairs of 1-based row numbers
    separated_by: list[list[str]]  # per conflict, columns that distinguish its rows
    notes: list[str]


def check_dependency(
    backend: Backend,
    encoded: EncodedDataset,
    attributes: AttributeIndices,
    requirements: DependencyRequirements,
    report_all_conflicts: bool = False,
) -> DependencyMeasurement:
    """Return the dependency of `attributes`, checked against `requirements`.

    Conflicts are listed only if the dependency is below the full or the required one, unless `report_all_conflicts`.
    """
    problem = encoded.problem
    total_weight = problem.total_weight
    refined = problem.initial_granulation.add_attributes(attributes)
    verify_positive_region(backend, encoded, attributes, refined.boundary_weight)
    dependency = problem.compute_dependency(refined)
    has_full_dependency = problem.build_region_criterion().is_met(refined)
    criterion = problem.build_region_criterion(requirements.epsilon)
    if requirements.min_dependency is not None:
        limit = requirements.min_dependency
        criterion = replace(criterion, allowance=total_weight - _compute_min_positive_weight(limit, total_weight))
    elif requirements.epsilon:
        limit = (total_weight - criterion.allowance) / total_weight
    else:
        limit = encoded.full_dependency
    keeps_dependency = criterion.is_met(refined)
    attained_criterion = replace(criterion, allowance=max(criterion.allowance, refined.boundary_weight))
    redundant = attained_criterion.find_redundant_attributes(attributes)
    checks = [DriftCheck.create_from_outcome("dependency", None, dependency, limit, passed=keeps_dependency)]
    if requirements.minimal:
        checks.append(DriftCheck.create_from_outcome("minimal", None, len(redundant), 0, passed=not redundant))

    conflict_granulation = refined
    notes = []
    if not has_full_dependency:  # Report the conflicts that other attributes can resolve.
        conflict_granulation = problem.discernibility_criterion.initial_granulation.add_attributes(attributes)
        notes.append(f"{format_dependency_shortfall(dependency, encoded.full_dependency)}.")
    reports_conflicts = report_all_conflicts or not keeps_dependency or not has_full_dependency
    conflicts = conflict_granulation.find_conflicts(_MAX_REPORTED_CONFLICTS if reports_conflicts else 0)
    separating_attributes = [np.flatnonzero(row)[:_MAX_SEPARATING_COLUMNS].tolist() for row in conflicts.differences]
    return DependencyMeasurement(
        checks=checks,
        columns=encoded.get_attribute_names(attributes),
        keeps_dependency=keeps_dependency,
        dependency=dependency,
        boundary_weight=refined.boundary_weight,
        redundant=encoded.get_attribute_names(redundant),
        conflicts=backend.get_row_numbers(encoded, np.sort(conflicts.pairs, axis=1)).tolist(),
        separated_by=[encoded.get_attribute_names(indices) for indices in separating_attributes],
        notes=notes,
    )


def _compute_min_positive_weight(dependency: float, total_weight: int) -> int:
    """Return the smallest weight whose fraction of `total_weight`, rounded to a float, is at least `dependency`."""
    weight = math.ceil(Fraction(str(dependency)) * total_weight)
    return weight - 1 if (weight - 1) / total_weight >= dependency else weight
