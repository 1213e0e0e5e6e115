"""The `rsr.core` function."""

from typing import Any, Unpack

from rsr.base.documentation import expand_options
from rsr.base.options import ColumnSelectors
from rsr.base.stopwatch import Stopwatch
from rsr.commands.common import open_backend, split_backend_options
from rsr.commands.core.options import CORE_COMMAND, CoreKeywords
from rsr.commands.core.result import Core
from rsr.pipeline.loading import load_dataset, parse_options
from rsr.pipeline.notes import collect_table_notes
from rsr.pipeline.verification import verify_positive_region
from rsr.roughsets.methods import select_relation


@expand_options(CORE_COMMAND)
def core(
    table: Any, decision: ColumnSelectors | None = None, method: str | None = None, **options: Unpack[CoreKeywords]
) -> Core:
    """Find the columns that every reduct contains.

    Returns:
        The `core`, and as `significance` the dependency that is lost without each column.
    """
    stopwatch = Stopwatch()
    backend_options, other_options = split_backend_options(table, options)
    read_options, parameters = parse_options(table, decision, other_options)
    relation = select_relation(method, read_options, parameters)
    with open_backend(backend_options) as backend:
        with stopwatch.time_stage("load"):
            dataset = load_dataset(table, read_options, parameters, table_reader=backend.open_table)
            encoded = backend.encode_dataset(dataset, relation, parameters)
        problem = encoded.problem
        with stopwatch.time_stage("core"):
            granulation = problem.initial_granulation.add_attributes(problem.core)
        with stopwatch.time_stage("verify"):
            verify_positive_region(backend, encoded, problem.core, granulation.boundary_weight)
        return Core(
            table=encoded.summary,
            core=encoded.get_attribute_names(problem.core),
            dependency=problem.compute_dependency(granulation),
            full_dependency=encoded.full_dependency,
            significance={
                name: problem.core_losses.get(attribute, 0) / problem.total_weight
                for attribute, name in enumerate(problem.attribute_names)
            },
            notes=collect_table_notes(encoded),
            timings=stopwatch.get_timings(),
        )
