"""Notes on an encoded dataset: the automatic choices made for it, and its degenerate cases."""

from collections import defaultdict
from dataclasses import replace

from rsr.base.formatting import format_count, format_distinct_fractions, format_fraction, format_list, quote_value
from rsr.base.table import format_number
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.column import NumericColumn
from rsr.roughsets.engine.blocks import Blocks, Universe

_BINNING_LABELS = {
    "width": "cuts of equal width",
    "frequency": "cuts of equal frequency",
    "mdl": "MDL cuts",
    "discernibility": "maximal-discernibility cuts",
}
_QUANTILE_LABEL = "round cuts near the quantiles, as equal-width bins would be too unbalanced"
_EXPLICIT_LABEL = "the cuts of --cuts"
_HINTS_BY_LABEL = {_QUANTILE_LABEL: " --binning width keeps equal width.", _EXPLICIT_LABEL: ""}
_DEFAULT_HINT = " --bins and --nominal change this."
_MAX_LISTED_THRESHOLDS = 4


def collect_table_notes(encoded: EncodedDataset) -> list[str]:
    """Return the notes on how `encoded` was read and binned, and on properties that make a reduct trivial."""
    problem = encoded.problem
    decision_names = encoded.summary.decisions
    notes = list(encoded.dataset.notes)
    notes += format_binned_decision_notes(encoded.dataset)
    notes += _format_binning_notes(encoded)
    notes += _format_threshold_notes(encoded)
    notes += _format_unused_cut_notes(encoded)
    if any(name not in decision_names for name in encoded.summary.bins):
        notes += _format_binning_loss_notes(encoded)
    if not decision_names:
        notes += _format_duplicate_row_notes(encoded)
    if decision_names and not problem.initial_granulation.boundary_weight:
        notes.append("Every row has the same decision, so no attribute is needed.")
    elif not problem.attribute_names:
        notes.append("No candidate attribute is left.")
    elif problem.full_granulation.boundary_weight == problem.total_weight:
        notes.append("The positive region of all attributes is empty, so there is no dependency to preserve.")
    return notes


def format_binned_decision_notes(dataset: Dataset) -> list[str]:
    """Return a note for each decision of `dataset` that is binned."""
    return [
        f"The decision {quote_value(encoding.name)} is numeric, so its bins are the classes."
        for encoding in dataset.decision_encodings
        if encoding.cuts is not None
    ]


def format_dependency_shortfall(dependency: float, full_dependency: float) -> str:
    """Return a clause, without final punctuation, that says that `dependency` is below `full_dependency`."""
    dependency_text, full_text = format_distinct_fractions(dependency, full_dependency)
    return f"These attributes have dependency {dependency_text}, below the {full_text} of all attributes"


def _format_binning_notes(encoded: EncodedDataset) -> list[str]:
    """Return a note per binning method, with its columns. A decision is listed only if it has quantile cuts."""
    dataset = encoded.dataset
    names_by_label = defaultdict(list)
    for column in (*dataset.conditions, *dataset.decisions):
        name = column.encoding.name
        if name not in encoded.summary.bins or not isinstance(column, NumericColumn):
            continue
        if name in dataset.saved_cuts:
            label = "the saved cuts"
        elif column.encoding.cuts is not None:
            label = _EXPLICIT_LABEL
        elif name in dataset.quantile_binned_columns:
            label = _QUANTILE_LABEL
        else:
            label = _BINNING_LABELS[dataset.options.binning or "width"]
        if label == _QUANTILE_LABEL or name not in encoded.summary.decisions:
            names_by_label[label].append(name)
    return [
        f"Binned with {label}: {format_list(names)}.{_HINTS_BY_LABEL.get(label, _DEFAULT_HINT)}"
        for label, names in names_by_label.items()
    ]


def _format_threshold_notes(encoded: EncodedDataset) -> list[str]:
    dataset = encoded.dataset
    if not any(name in encoded.summary.bins and name not in dataset.saved_cuts for name in dataset.names):
        return []  # No cuts were fitted, so the search for thresholds must not run.
    descriptions = []
    for column in dataset.conditions:
        name = column.encoding.name
        if name in encoded.summary.bins and (cuts := dataset.thresholds.get(name)):
            cut_labels = [format_number(cut, column.encoding.kind) for cut in cuts]
            descriptions.append(f"{name} ({format_list(cut_labels, _MAX_LISTED_THRESHOLDS)})")
    if not descriptions:
        return []
    return [f"Added cuts at thresholds of the decision: {format_list(descriptions)}. --binning width adds none."]


def _format_unused_cut_notes(encoded: EncodedDataset) -> list[str]:
    names = [
        column.encoding.name
        for column in encoded.dataset.conditions
        if column.encoding.cuts is not None and column.encoding.name not in encoded.summary.bins
    ]
    if not names:
        return []
    return [f"This method compares unbinned numbers, so the cuts of {format_list(names)} are not used."]


def _format_duplicate_row_notes(encoded: EncodedDataset) -> list[str]:
    """Return a note if a table without a decision has duplicate rows: they count as one, so a reduct is not a key."""
    problem = encoded.problem
    if not problem.is_partition or not problem.attribute_names:
        return []
    distinct_count = max(problem.initial_granulation.active_row_count, 1)  # Each distinct row is initially active once.
    duplicate_count = encoded.row_count - distinct_count
    if not duplicate_count:
        return []
    duplicates = format_count(duplicate_count, "duplicate row")
    qualifier = " after binning" if encoded.summary.bins else ""
    return [f"The table has no key: its attributes have {duplicates}{qualifier}. A reduct discerns the other rows."]


def _format_binning_loss_notes(encoded: EncodedDataset) -> list[str]:
    is_remote = not encoded.table.row_count  # On a cluster, reading the unbinned values would take another pass.
    if is_remote or not encoded.problem.full_granulation.boundary_weight:
        return []
    unbinned_dependency = _compute_unbinned_dependency(encoded)
    if unbinned_dependency is None or unbinned_dependency <= encoded.full_dependency:
        return []
    return [
        f"Binning lowers the dependency from {format_fraction(unbinned_dependency)} "
        f"to {format_fraction(encoded.full_dependency)}. "
        "--binning discernibility keeps it, and -m neighbourhood needs no bins."
    ]


def _compute_unbinned_dependency(encoded: EncodedDataset) -> float | None:
    """Return the dependency of all attributes without binning, or None without a partition or a decision."""
    boundary = encoded.problem.full_granulation
    if not isinstance(boundary, Blocks) or encoded.table.classes is None:
        return None
    # Unbinned values only refine the blocks, so rows of the positive region need not be read again.
    dataset = encoded.dataset
    binned_columns = tuple(column for column in dataset.conditions if column.encoding.name in encoded.summary.bins)
    table = replace(dataset, conditions=binned_columns).take_rows(boundary.row_indices).unbinned
    classes = boundary.take_active_rows(encoded.table.classes)
    universe = Universe(table.codes, table.value_counts, classes, table.weights)
    blocks = Blocks(universe, (), None, boundary.block_ids, boundary.block_count)
    return encoded.problem.compute_dependency(blocks.add_attributes(range(len(binned_columns))))
