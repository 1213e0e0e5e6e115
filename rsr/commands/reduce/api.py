"""The `rsr.reduce` function."""

from dataclasses import replace
from typing import Any, Unpack

from rsr.base import deadline
from rsr.base.documentation import expand_options
from rsr.base.errors import UsageError
from rsr.base.options import ColumnSelectors
from rsr.base.stopwatch import Stopwatch
from rsr.commands.common import open_backend, split_backend_options, validate_table_output
from rsr.commands.reduce.execution import run_method
from rsr.commands.reduce.options import REDUCE_COMMAND, ReduceKeywords
from rsr.commands.reduce.result import Reduction
from rsr.drift.baseline import Baseline
from rsr.drift.baseline_builder import build_baseline
from rsr.io.atomic import PathLike
from rsr.pipeline.backend import Backend
from rsr.pipeline.baseline import fetch_baseline_sample
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.loading import load_dataset, parse_options
from rsr.preprocessing.sampling import compute_baseline_sample_size
from rsr.roughsets.methods import DEFAULT_METHOD, METHODS, Method, get_method, is_binned_relation
lazy from rsr.cluster.writing import validate_dask_output


@expand_options(REDUCE_COMMAND)
def reduce(
    table: Any,
    decision: ColumnSelectors | None = None,
    method: str = DEFAULT_METHOD,
    *,
    explain: bool = False,
    output: PathLike | None = None,
    **options: Unpack[ReduceKeywords],
) -> Reduction:
    """Find a reduct: a set of columns that preserves the dependency of the decision and has no redundant column.

    >>> table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": [0, 0, 0, 1], "xor": [0, 1, 1, 0]}
    >>> result = reduce(table, decision="xor")
    >>> result.reduct, result.minimum
    (['a', 'b'], True)

    Returns:
        The `reduct`, the `core`, their `dependency`, and whether the reduct is a proven `minimum`.
    """
    stopwatch = Stopwatch()
    search_method = get_method(method)
    backend_options, other_options = split_backend_options(table, options)
    read_options, parameters = parse_options(table, decision, other_options)
    search_method.validate_options(read_options, parameters)
    validate_table_output(output, table, parameters.cost)
    if backend_options.is_dask:
        _validate_dask_support(search_method, output)
    with open_backend(backend_options) as backend:
        with deadline.enforce_time_limit(parameters.time_limit):
            with stopwatch.time_stage("load"):
                dataset = load_dataset(table, read_options, parameters, table_reader=backend.open_table)
                encoded = backend.encode_dataset(dataset, search_method.relation, parameters)
            result = run_method(backend, encoded, search_method, parameters, stopwatch, explain)
        with stopwatch.time_stage("baseline"):
            baseline = _build_drift_baseline(backend, encoded, result)
        result = replace(result, gate_baseline=baseline, timings=stopwatch.get_timings())
        if output is None:
            return result
        with stopwatch.time_stage("write"):
            output_notes = backend.write_columns(encoded.dataset, result.reduct, output)
    return replace(result, notes=[*result.notes, *output_notes], timings=stopwatch.get_timings())


def _build_drift_baseline(backend: Backend, encoded: EncodedDataset, result: Reduction) -> Baseline:
    sample_size = compute_baseline_sample_size(encoded.row_count)
    return build_baseline(
        encoded.dataset,
        result.reduct,
        encodings=result.encodings,
        is_consistent=result.dependency == 1 and is_binned_relation(METHODS[result.method].relation),
        chance_dependency=result.chance_dependency,
        sample=fetch_baseline_sample(backend, encoded, result.reduct, sample_size),
    )


def _validate_dask_support(method: Method, output: PathLike | None) -> None:
    if not method.is_distributable:
        supported_names = ", ".join(name for name in METHODS if METHODS[name].is_distributable)
        raise UsageError(f"--method {method.name} does not support --backend dask.\nUse one of: {supported_names}.")
    if output is not None:
        validate_dask_output(output)
