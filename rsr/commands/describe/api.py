"""The `rsr.describe` function."""

from dataclasses import replace
from itertools import repeat
from typing import Any, Unpack

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.documentation import expand_options
from rsr.base.errors import InputError
from rsr.base.options import ColumnSelectors
from rsr.base.stopwatch import Stopwatch
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.commands.describe.options import DESCRIBE_COMMAND, DescribeKeywords
from rsr.commands.describe.result import ApproximationReport, ColumnReport, Description, MatrixEntry
from rsr.io.raw_table import RawColumn
from rsr.pipeline.backend import LOCAL_BACKEND
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.loading import load_dataset_leniently, parse_options
from rsr.pipeline.notes import collect_table_notes
from rsr.pipeline.verification import verify_positive_region
from rsr.preprocessing.values.column import NominalColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.roughsets.engine.approximations import compute_approximation_sizes, iterate_approximations
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.engine.granulation import Granulation
from rsr.roughsets.methods import select_relation

_MAX_MATRIX_ROWS = 500
_MAX_MATRIX_COMPARISONS = 20_000_000
_MAX_LISTED_BOUNDARY_ROWS = 20_000_000
_MAX_CONFLICT_EXAMPLES = 5


@expand_options(DESCRIBE_COMMAND)
def describe(
    table: Any,
    decision: ColumnSelectors | None = None,
    *,
    attributes: ColumnSelectors | None = None,
    rows: bool = False,
    matrix: bool = False,
    **options: Unpack[DescribeKeywords],
) -> Description:
    """Show how a table was parsed, and where it is inconsistent.

    Returns:
        A report on each of the `columns`, and the approximations of the `classes`.
    """
    stopwatch = Stopwatch()
    read_options, parameters = parse_options(table, decision, options)
    relation = select_relation(None, read_options, parameters)
    with stopwatch.time_stage("load"):
        dataset = load_dataset_leniently(table, read_options, attributes, parameters)
        encoded = LOCAL_BACKEND.encode_dataset(dataset, relation, parameters)
    attribute_indices = encoded.problem.attributes if attributes is None else encoded.resolve_attributes(attributes)
    with stopwatch.time_stage("describe"):
        description = _build_description(encoded, attribute_indices, include_rows=rows, include_matrix=matrix)
    return replace(description, timings=stopwatch.get_timings())


def _build_description(
    encoded: EncodedDataset, attributes: AttributeIndices, include_rows: bool, include_matrix: bool
) -> Description:
    granulation = encoded.problem.initial_granulation.add_attributes(attributes)
    verify_positive_region(LOCAL_BACKEND, encoded, attributes, granulation.boundary_weight)
    approximations = _build_approximation_reports(encoded, granulation, include_rows)
    lower_total = sum(approximation.lower for approximation in approximations.values())
    upper_total = sum(approximation.upper for approximation in approximations.values())
    conflict_pairs = np.sort(granulation.find_conflicts(_MAX_CONFLICT_EXAMPLES).pairs, axis=1)
    return Description(
        table=encoded.summary,
        columns=_build_column_reports(encoded),
        attributes=encoded.get_attribute_names(attributes),
        dependency=encoded.problem.compute_dependency(granulation),
        accuracy=lower_total / upper_total if approximations else None,
        classes=approximations,
        conflicts=encoded.table.get_row_numbers(conflict_pairs).tolist(),
        matrix=_build_discernibility_matrix(encoded, attributes) if include_matrix else None,
        notes=collect_table_notes(encoded),
        timings={},
    )


def _build_column_reports(encoded: EncodedDataset) -> list[ColumnReport]:
    dataset = encoded.dataset
    parsed_columns = {column.encoding.name: column for column in (*dataset.conditions, dataset.decision) if column}
    parser = ColumnParser(dataset.source, dataset.options).bind_rows(dataset.raw)
    reports = []
    for raw_column in dataset.raw.columns:
        name = raw_column.name
        column = _parse_without_imputation(parser, raw_column, parsed_columns.get(name))
        is_missing = column.flag_missing_rows()
        exclusion_reason = dataset.excluded_columns.get(name)
        role = "decision" if name == encoded.summary.decision else "attribute"
        report = ColumnReport(
            name=name,
            role="left out" if exclusion_reason else role,
            kind="nested" if raw_column.declared_type == "nested" else column.encoding.kind,
            distinct=column.count_distinct_values(),
            missing=0 if is_missing is None else int(np.count_nonzero(is_missing)),
            bins=encoded.summary.bins.get(name),
            reason=exclusion_reason,
        )
        reports.append(report)
    return reports


def _parse_without_imputation(parser: ColumnParser, raw_column: RawColumn, column: ParsedColumn | None) -> ParsedColumn:
    """Return `column`, or `raw_column` parsed again if `column` is None or its missing values were filled."""
    if column is not None and column.encoding.fill is None:
        return column
    if isinstance(column, NominalColumn):
        return parser.parse_with_encoding(raw_column, replace(column.encoding, fill=None))
    return parser.parse_column_leniently(raw_column)


def _build_approximation_reports(
    encoded: EncodedDataset, granulation: Granulation, include_rows: bool
) -> dict[str, ApproximationReport]:
    """Return the approximations of each non-empty class under `granulation`, by class label."""
    table = encoded.table
    if table.decision is None or table.classes is None:
        return {}
    class_count = table.decision.value_count
    counts = compute_approximation_sizes(granulation, table.classes, class_count, None)
    weights = counts
    if table.weights is not None:
        weights = compute_approximation_sizes(granulation, table.classes, class_count, table.weights)
    boundary_count = int(counts.boundary.sum())
    if include_rows and boundary_count > _MAX_LISTED_BOUNDARY_ROWS:
        cause = f"--rows would list {boundary_count:,} row numbers, but the limit is {_MAX_LISTED_BOUNDARY_ROWS:,}"
        raise encoded.dataset.raw.create_error(cause, "Remove --rows; the size of each approximation is still shown.")
    if table.weights_are_counts:
        counts = weights
    approximations = iterate_approximations(granulation, table.classes, class_count) if include_rows else repeat(None)

    reports = {}
    for code, approximation in zip(range(class_count), approximations, strict=False):
        if not counts.members[code]:
            continue
        lower_count = int(counts.lower[code])
        upper_count = lower_count + int(counts.boundary[code])
        lower_rows = upper_rows = None
        if approximation is not None:
            lower_rows = _list_row_numbers(table, approximation.lower)
            upper_rows = _list_row_numbers(table, approximation.lower, approximation.boundary)
        reports[str(table.decision.get_label(code))] = ApproximationReport(
            size=int(counts.members[code]),
            lower=lower_count,
            upper=upper_count,
            boundary=upper_count - lower_count,
            accuracy=lower_count / upper_count,
            belief=int(weights.lower[code]) / encoded.problem.total_weight,
            plausibility=int(weights.lower[code] + weights.boundary[code]) / encoded.problem.total_weight,
            lower_rows=lower_rows,
            upper_rows=upper_rows,
        )
    return reports


def _list_row_numbers(table: DecisionTable, *row_indices: IntArray) -> list[int]:
    """Return the 1-based row numbers of all arrays in `row_indices`, in ascending order."""
    row_numbers: list[int] = table.get_row_numbers(np.sort(np.concatenate(row_indices))).tolist()
    return row_numbers


def _build_discernibility_matrix(encoded: EncodedDataset, attributes: AttributeIndices) -> list[MatrixEntry]:
    """Return each pair of rows that `attributes` must discern, with the attributes in which the rows differ."""
    blocks = encoded.problem.initial_granulation
    if not isinstance(blocks, Blocks):
        raise InputError("--matrix requires a partition of the rows", "Remove --radius and --missing any.")
    comparison_count = encoded.row_count**2 * len(encoded.problem.attribute_names) / 2
    if encoded.row_count > _MAX_MATRIX_ROWS or comparison_count > _MAX_MATRIX_COMPARISONS:
        cause = (
            f"--matrix supports at most {_MAX_MATRIX_ROWS} rows and {_MAX_MATRIX_COMPARISONS:,} comparisons, "
            f"got {encoded.row_count:,} and {comparison_count:,.0f}"
        )
        raise encoded.dataset.raw.create_error(cause, "Remove --matrix; 'rsr reducts' does not need it printed.")
    conflicts = blocks.drop_unresolvable_conflicts(blocks.add_attributes(attributes)).find_all_conflicts()
    names = np.array(encoded.get_attribute_names(attributes), object)
    row_pairs = encoded.table.get_row_numbers(conflicts.pairs).tolist()
    return [
        MatrixEntry(rows=row_pair, attributes=names[is_different].tolist())
        for row_pair, is_different in zip(row_pairs, conflicts.differences[:, attributes], strict=True)
    ]
