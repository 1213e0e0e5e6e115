"""Run several methods on one dataset and compare their results."""

import time
from collections.abc import Sequence
from dataclasses import replace

from rsr.base import deadline
from rsr.base.arrays import IntArray
from rsr.base.errors import RsrError, TimeLimitError, UsageError
from rsr.base.options import MethodParameters, ReadOptions
from rsr.base.stopwatch import Stopwatch
from rsr.commands.compare.result import Comparison, Trial
from rsr.commands.reduce.execution import build_reduction
from rsr.commands.select.api import choose_columns
from rsr.pipeline.backend import LOCAL_BACKEND
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.notes import collect_table_notes
from rsr.pipeline.search import search_reduct
from rsr.pipeline.verification import verify_positive_region
from rsr.preprocessing.dataset import Dataset
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.methods import METHODS, Method, Relation, is_missing_wildcard
from rsr.roughsets.verification import verify_finding

SELECT_METHOD = "select"  # `compare` runs `select` like a method, although it does not search for a reduct.
_DEFAULT_TIME_LIMIT = 30  # seconds per method


class MethodRunner:
    """Runs methods on one dataset. Those with the same relation share its encoded dataset, and so its core."""

    def __init__(self, dataset: Dataset, parameters: MethodParameters, row_indices: IntArray | None = None) -> None:
        """`row_indices` restricts the methods to those rows of `dataset`."""
        self._dataset = dataset
        self._parameters = parameters
        self._row_indices = row_indices
        self._row_subset = dataset if row_indices is None else dataset.take_rows(row_indices)
        self._encoded_by_relation: dict[Relation, EncodedDataset] = {}
        self.lower_bound = 0  # the best proven bound on the size of an unconstrained positive-region reduct

    def encode_dataset(self, relation: Relation) -> EncodedDataset:
        """Return the dataset encoded for `relation`, which is cached."""
        if relation not in self._encoded_by_relation:
            encoded = LOCAL_BACKEND.encode_dataset(self._row_subset, relation, self._parameters)
            self._encoded_by_relation[relation] = encoded
        return self._encoded_by_relation[relation]

    def run_trial(self, method_name: str) -> Trial:
        """Return the verified trial of `method_name`. Its `error` is set if the method fails or times out."""
        time_limit = _DEFAULT_TIME_LIMIT if self._parameters.time_limit is None else self._parameters.time_limit
        try:
            if reason := get_incompatibility_reason(method_name, self._dataset.options):
                raise UsageError(reason)
            encoded = self.encode_dataset(_get_relation(method_name))
            with deadline.enforce_time_limit(time_limit):
                if method_name == SELECT_METHOD:
                    return self._run_selection(encoded)
                return self._run_reduction(encoded, METHODS[method_name])
        except TimeLimitError:
            return Trial(method=method_name, error=f"timed out after {time_limit:g} s; increase --time-limit")
        except (RsrError, MemoryError) as error:
            return Trial(method=method_name, error=" ".join(str(error).split()) or "out of memory")

    def _run_selection(self, encoded: EncodedDataset) -> Trial:
        start_time = time.perf_counter()
        names = choose_columns(self._dataset, self._parameters.seed or 0, self._parameters.require, self._row_indices)
        seconds = round(time.perf_counter() - start_time, 6)
        attributes = encoded.resolve_attributes(names)
        goal = RegionGoal(encoded.problem)
        granulation = encoded.problem.initial_granulation.add_attributes(attributes)
        verify_positive_region(LOCAL_BACKEND, encoded, attributes, granulation.boundary_weight)
        return Trial(
            method=SELECT_METHOD,
            reduct=encoded.get_attribute_names(attributes),
            dependency=encoded.problem.compute_dependency(granulation),
            is_reduct=verify_finding(goal, attributes).is_reduct,
            seconds=seconds,
            preserves=goal.name,
        )

    def _run_reduction(self, encoded: EncodedDataset, method: Method) -> Trial:
        start_time = time.perf_counter()
        solution = search_reduct(encoded, method, self._parameters)
        seconds = round(time.perf_counter() - start_time, 6)
        result = build_reduction(LOCAL_BACKEND, encoded, method, self._parameters, solution)
        if result.preserves == "positive-region" and "require" not in result.parameters:
            self.lower_bound = max(self.lower_bound, result.lower_bound)
        return Trial(
            method=method.name,
            reduct=result.reduct,
            dependency=result.dependency,
            is_reduct=result.is_reduct,
            seconds=seconds,
            preserves=result.preserves,
        )


def get_incompatibility_reason(method_name: str, options: ReadOptions) -> str | None:
    """Return why `method_name` cannot run on a table that is read with `options`, or None if it can."""
    if method_name != SELECT_METHOD:
        return METHODS[method_name].get_incompatibility_reason(options)
    if options.no_decision or is_missing_wildcard(options.missing):
        return "select supports neither --no-decision nor --missing any"
    return None


def _get_relation(method_name: str) -> Relation:
    return "partition" if method_name == SELECT_METHOD else METHODS[method_name].relation


def compare_methods(
    dataset: Dataset, method_names: Sequence[str], parameters: MethodParameters, stopwatch: Stopwatch
) -> Comparison:
    """Return the comparison of `method_names` on all rows of `dataset`, without cross-validation."""
    runner = MethodRunner(dataset, parameters)
    with stopwatch.time_stage("load"):
        encoded = runner.encode_dataset("partition")
    with stopwatch.time_stage("core"):
        core = encoded.problem.core
    with stopwatch.time_stage("reduce"):
        trials = [runner.run_trial(name) for name in method_names]
    lower_bound = max(len(core), runner.lower_bound)
    notes = collect_table_notes(encoded)
    lossy_methods = []
    for index, trial in enumerate(trials):
        if trial.reduct is None or trial.dependency is None:
            continue
        relation = _get_relation(trial.method)
        if trial.dependency < runner.encode_dataset(relation).full_dependency:
            lossy_methods.append(trial.method)
        elif relation == "partition":
            trials[index] = replace(trial, above_minimum=len(trial.reduct) - lower_bound)
    if lossy_methods:
        notes.append(f"These methods have a lower dependency than all attributes: {', '.join(lossy_methods)}.")
    return Comparison(
        table=encoded.summary,
        core=encoded.get_attribute_names(core),
        full_dependency=encoded.full_dependency,
        lower_bound=lower_bound,
        minimum_proven=any(trial.above_minimum == 0 for trial in trials),
        results=trials,
        notes=notes,
        timings=stopwatch.get_timings(),
    )
