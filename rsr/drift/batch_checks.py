"""Checks a batch against the baseline of a saved result."""

from collections.abc import Callable, Collection, Sequence
from copy import replace

from rsr.base.arrays import IntArray
from rsr.drift.baseline import Baseline, DriftCheck, ExactDependency
from rsr.drift.checks import DriftLimits, check_column
from rsr.drift.columns import assign_levels
from rsr.drift.exact_dependency import build_combination_index
from rsr.drift.relations import RelationChecker
from rsr.drift.sample import DriftSample, select_conditions
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.column import ParsedColumn


def check_sample(
    baseline: Baseline, sample: DriftSample, limits: DriftLimits, may_change: Collection[str]
) -> list[DriftCheck]:
    """Return the checks to report for `sample`, which has the columns of `baseline` in the same order.

    The columns named in `may_change` may be constant or out of range.
    """
    checks: list[DriftCheck] = []
    levels = {}
    for profile, column in zip(baseline.columns, sample.columns, strict=True):
        levels[profile.name] = assign_levels(column, profile)
        is_exempt = profile.is_temporal or profile.name in may_change
        checks += check_column(profile, column, sample.condition_row_count, limits, is_exempt)
    if baseline.decision and sample.decision:
        is_exempt = baseline.decision.name in may_change
        checker = RelationChecker(baseline.tables, levels, sample.decision, baseline.decision)
        max_varied = checker.predict_varied_fraction()
        checks += check_column(
            baseline.decision, sample.decision, sample.decision_row_count, limits, is_exempt, max_varied
        )
        checks = [*checker.check_relations(limits), *checks]
    return _select_reported_checks(checks)


def _select_reported_checks(checks: Sequence[DriftCheck]) -> list[DriftCheck]:
    """Return the failed `checks` and, for each kind of check without a failure, the one closest to failing."""

    def compute_margin(check: DriftCheck) -> tuple[int, float]:
        ratio = check.now / check.then if check.then else 1
        if check.check == "size" and ratio > 1:  # This check is two-sided.
            ratio = 1 / ratio
        return check.get_severity_rank(), ratio

    reported = []
    for kind in dict.fromkeys(check.check for check in checks):
        same_kind = [check for check in checks if check.check == kind]
        failures = [check for check in same_kind if check.verdict == "failed"]
        reported += failures or [min(same_kind, key=compute_margin)]
    return reported


def find_new_decision_rows(exact: ExactDependency, dataset: Dataset) -> IntArray:
    """Return the indices of the rows of `dataset` whose combination has a different decision in `exact`."""
    index = build_combination_index(select_conditions(dataset, exact.columns), exact.cuts)
    return index.find_new_decision_rows(exact.combinations)


def check_empty_columns(
    baseline: Baseline, decision_names: Sequence[str], parse_column: Callable[[str], ParsedColumn]
) -> list[DriftCheck]:
    """Return a failed "filled" check for each column that has values in `baseline` but none in the batch.

    This explains a batch whose rows were all dropped, for a missing decision or under `--missing drop`.
    """
    profiles = list(baseline.columns)
    if baseline.decision is not None:
        profiles += [replace(baseline.decision, name=name) for name in decision_names]
    checks = []
    for profile in profiles:
        is_missing = parse_column(profile.name).flag_missing_rows()
        if profile.filled and is_missing is not None and is_missing.all():
            checks.append(
                DriftCheck.create_from_outcome("filled", profile.filled, 0, None, passed=False, subject=profile.name)
            )
    return checks


def check_collapse(saved_dependency: float, dependency: float, limits: DriftLimits) -> DriftCheck:
    """Return the check of `dependency` against `saved_dependency`, for a result without a baseline.

    The "dependency" check is insufficient: if all columns are empty, they preserve the batch's full dependency of 0.
    """
    limit = limits.min_relation_ratio * saved_dependency
    return DriftCheck.create_from_outcome("collapse", saved_dependency, dependency, limit, passed=dependency >= limit)


def check_exactness(boundary_weight: float, new_decision_count: int) -> list[DriftCheck]:
    """Return the checks of an exact dependency, which require `boundary_weight` and `new_decision_count` to be 0."""
    counts = {"contradictions": boundary_weight, "new-decisions": new_decision_count}
    return [DriftCheck.create_from_outcome(check, 0, count, 0, passed=not count) for check, count in counts.items()]
