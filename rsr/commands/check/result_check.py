"""`check --result`: loads a batch, runs the checks that a saved result supports, and builds the result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rsr.base.errors import NoRowsLeftError
from rsr.base.options import ColumnSelectors, MethodParameters
from rsr.base.stopwatch import Stopwatch
from rsr.commands.check.result import Check
from rsr.drift.baseline import Baseline, DriftCheck
from rsr.drift.batch_checks import (
    check_collapse,
    check_empty_columns,
    check_exactness,
    check_sample,
    find_new_decision_rows,
)
from rsr.drift.checks import DriftLimits
from rsr.drift.sample import draw_drift_sample
from rsr.io.column_names import ColumnResolver
from rsr.pipeline.backend import Backend
from rsr.pipeline.baseline import fetch_baseline_sample
from rsr.pipeline.batch import Batch, read_batch
from rsr.pipeline.dependency_check import DependencyRequirements, check_dependency
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.sampling import MAX_BASELINE_ROWS
from rsr.roughsets.methods import select_relation
from rsr.serialization.baseline import CheckReference

_SMALL_BATCH_ROWS = 100  # A batch with fewer rows is reported as small, as is one with an inconclusive check.
_DEPENDENCY_ONLY = "so only the dependency is checked"


@dataclass(frozen=True)
class BatchChecker:
    """Checks a batch against the saved result `reference`."""

    reference: CheckReference
    requirements: DependencyRequirements
    limits: DriftLimits
    may_change: ColumnSelectors

    def check_table(
        self,
        backend: Backend,
        table: Any,
        read_overrides: Mapping[str, Any],
        method: str | None,
        parameters: MethodParameters,
        stopwatch: Stopwatch,
    ) -> Check:
        """Return the checks of `table`. `read_overrides`, `method` and `parameters` override the saved options."""
        saved = self.reference.saved_reduct
        if method is None:
            method = saved.relation_method
            parameters = replace(saved.relation_parameters, **parameters.get_specified())
        with stopwatch.time_stage("load"):
            batch = read_batch(table, saved.table, read_overrides, table_reader=backend.open_table)
            baseline, notes = self._select_baseline(batch)
            try:
                dataset = self._build_dataset(batch, baseline, parameters)
            except NoRowsLeftError:
                if baseline and (failures := check_empty_columns(baseline, batch.saved.decisions, batch.parse_column)):
                    return self._build_empty_batch_result(batch, failures)
                raise
            encoded = backend.encode_dataset(dataset, select_relation(method, dataset.options, parameters), parameters)
        with stopwatch.time_stage("check"):
            requirements = self.requirements._replace(epsilon=self.reference.epsilon)
            is_exact = baseline is not None and baseline.exact is not None
            attributes = encoded.resolve_attributes(saved.reduct)
            measurement = check_dependency(backend, encoded, attributes, requirements, report_all_conflicts=is_exact)
            result = Check.create_from_measurement(encoded, measurement, requirements.min_dependency)
            if baseline is not None:
                result = self._add_baseline_checks(result, backend, encoded, baseline, measurement.boundary_weight)
            elif self.reference.dependency is not None and requirements.min_dependency is None:
                collapse_check = check_collapse(self.reference.dependency, result.dependency, self.limits)
                result = replace(result, checks=[*result.checks, collapse_check])
        return replace(
            result,
            ok=all(check.verdict != "failed" for check in result.checks),
            checks=sorted(result.checks, key=DriftCheck.get_severity_rank),
            tolerance=self.limits.tolerance,
            notes=[*dataset.notes, *notes, *result.notes],
        )

    def _select_baseline(self, batch: Batch) -> tuple[Baseline | None, list[str]]:
        """Return the baseline if it applies to the columns and decision of `batch`; otherwise None and a note."""
        baseline = self.reference.baseline
        saved = self.reference.saved_reduct
        if baseline is None:
            return None, [f"This result has no baseline, {_DEPENDENCY_ONLY}. Save one with reduce, select or rules."]
        if {profile.name for profile in baseline.columns} != set(saved.reduct):
            return None, [f"The result's columns differ from those of its baseline, {_DEPENDENCY_ONLY}."]
        resolver = ColumnResolver(batch.raw.names, batch.raw.source)
        saved_decision_indices = {resolver.find_name(name) for name in saved.table.decisions}
        if set(resolver.resolve_columns(batch.options.decision)) != saved_decision_indices:
            return None, [f"The decision differs from that of the result, {_DEPENDENCY_ONLY}."]
        return baseline, []

    def _build_dataset(self, batch: Batch, baseline: Baseline | None, parameters: MethodParameters) -> Dataset:
        """Return the dataset of `batch`, with the saved weight column and the cuts of an exact `baseline`."""
        saved = self.reference.saved_reduct
        weight_column = baseline.weight if baseline else saved.weight_column
        if parameters.weight is None and weight_column and batch.has_column(weight_column):
            parameters = replace(parameters, weight=batch.get_raw_column(weight_column).name)
        dataset = batch.build_dataset(saved.reduct, parameters)
        if baseline is None or baseline.exact is None:
            return dataset
        exact_cuts = {batch.get_raw_column(name).name: tuple(cuts) for name, cuts in baseline.exact.cuts.items()}
        return replace(dataset, saved_cuts={**dataset.saved_cuts, **exact_cuts})

    def _add_baseline_checks(
        self, result: Check, backend: Backend, encoded: EncodedDataset, baseline: Baseline, boundary_weight: float
    ) -> Check:
        """Return `result` with the checks against `baseline`, and with its "dependency" check only if required."""
        names = [profile.name for profile in baseline.columns]
        fetched_sample = fetch_baseline_sample(backend, encoded, names, MAX_BASELINE_ROWS)
        sample = draw_drift_sample(encoded.dataset, names, MAX_BASELINE_ROWS, fetched_sample)
        checks = check_sample(baseline, sample, self.limits, self._resolve_exempt_columns())
        # A key (a result without a decision) must remain unique. Other results require a dependency only on request.
        has_min_dependency = self.requirements.min_dependency is not None
        requires_dependency = baseline.decision is None or has_min_dependency
        checks += [check for check in result.checks if requires_dependency or check.check != "dependency"]
        reports_conflicts = requires_dependency and not result.keeps_dependency
        notes = []
        if baseline.exact and not has_min_dependency:
            reports_conflicts = boundary_weight > 0
            matches = backend.find_rows(encoded, partial(find_new_decision_rows, baseline.exact), names)
            checks += check_exactness(boundary_weight, matches.total_count)
            if matches.total_count:
                notes.append(f"Rows with a common combination and a new decision: {matches}.")
        elif baseline.decision and not names:
            notes.append("The result has no columns, so only the decision is checked. 'rsr select' may find some.")
        elif baseline.decision and not baseline.tables:
            notes.append("The training table had no significant relation to the decision, so no relation is checked.")
        if not reports_conflicts:
            result = replace(result, conflicts=[], separated_by=[])
        is_inconclusive = any(check.verdict == "too few rows" for check in checks)
        is_small = len(sample.row_indices) < _SMALL_BATCH_ROWS or is_inconclusive
        return replace(result, checks=checks, small_batch=is_small, notes=notes)

    def _resolve_exempt_columns(self) -> set[str]:
        """Return the saved names of the columns that `may_change` selects."""
        names = self.reference.saved_reduct.table.names
        return {names[index] for index in ColumnResolver(names, "the saved result").resolve_columns(self.may_change)}

    def _build_empty_batch_result(self, batch: Batch, failures: list[DriftCheck]) -> Check:
        reduct = self.reference.saved_reduct.reduct
        return Check(
            table=batch.build_summary(reduct, batch.raw.row_count),
            ok=False,
            checks=failures,
            small_batch=False,
            tolerance=self.limits.tolerance,
            reduct=reduct,
            keeps_dependency=False,
            dependency=0.0,
            full_dependency=0.0,
            min_dependency=self.requirements.min_dependency,
            redundant=[],
            conflicts=[],
            separated_by=[],
            notes=["All rows were dropped because of missing values, so the other checks were skipped."],
            timings={},
        )
