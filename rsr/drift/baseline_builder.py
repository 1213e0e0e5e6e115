"""Builds the baseline that the results of `reduce`, `select` and `rules` store for `check`."""

from collections.abc import Sequence
from copy import replace

from rsr.base.table import Encoding
from rsr.drift.baseline import Baseline, ExactDependency
from rsr.drift.columns import assign_levels, build_column_profile
from rsr.drift.count_tables import fit_count_tables
from rsr.drift.exact_dependency import MAX_CHANCE_DEPENDENCY, build_combination_index
from rsr.drift.sample import DriftSample, draw_drift_sample
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.sampling import compute_baseline_sample_size


def build_baseline(
    dataset: Dataset,
    names: Sequence[str],
    *,
    encodings: Sequence[Encoding] | None = None,
    is_consistent: bool | None = None,
    chance_dependency: float | None = None,
    sample: Dataset | None = None,
) -> Baseline:
    """Return the baseline of the selected columns and the decision.

    Args:
        dataset: The training table.
        names: The selected columns.
        encodings: The source of their cuts and those of the decision. Default: the cuts of `dataset`.
        is_consistent: Whether the columns determine the decision in all rows. Default: computed from `dataset`.
        chance_dependency: Their expected dependency for a random decision. Default: estimated from a sample.
        sample: The sampled rows, if `dataset` is on a cluster.
    """
    row_count = dataset.raw.row_count
    drawn = draw_drift_sample(dataset, names, compute_baseline_sample_size(row_count), sample)
    is_key = drawn.decision is None
    profiles = [build_column_profile(column, drawn.condition_row_count, is_key=is_key) for column in drawn.columns]
    baseline = Baseline(
        rows=row_count, weight=dataset.weight_column, columns=profiles, decision=None, tables=[], exact=None
    )
    if drawn.decision is None:
        return baseline

    decision = build_column_profile(drawn.decision, drawn.decision_row_count, is_decision=True)
    profiled_columns = zip(drawn.columns, profiles, strict=True)
    levels = {profile.name: assign_levels(column, profile) for column, profile in profiled_columns}
    informative = [profile for profile in profiles if profile.level_count > 2 or profile.filled < 1]
    tables = fit_count_tables(informative, levels, assign_levels(drawn.decision, decision), decision.level_count)
    baseline = replace(baseline, decision=decision, tables=tables)
    if not names or is_consistent is False:
        return baseline

    cuts = _collect_cuts(drawn.dataset, encodings)
    binned_dataset = drawn.dataset if encodings is None and sample is None else dataset
    if any(name in cuts and name in binned_dataset.thresholds for name in names):
        return baseline  # A fitted threshold is an estimate: a valid new row may lie between it and the true one.
    exact = _find_exact_dependency(drawn, row_count, cuts, chance_dependency)
    if exact and (is_consistent or build_combination_index(drawn.dataset, cuts).is_consistent()):
        return replace(baseline, exact=exact)
    return baseline


def _collect_cuts(dataset: Dataset, encodings: Sequence[Encoding] | None) -> dict[str, list[float]]:
    """Return the cuts of each binned column by name, from `encodings` if given and otherwise from `dataset`."""
    if encodings is not None:
        cuts = {encoding.name: encoding.cuts for encoding in encodings}
    else:
        cuts = dict(zip(dataset.names, dataset.fit_cuts(), strict=True))
        cuts |= {encoding.name: encoding.cuts for encoding in dataset.decision_encodings}
    return {name: list(column_cuts) for name, column_cuts in cuts.items() if column_cuts is not None}


def _find_exact_dependency(
    sample: DriftSample, table_row_count: int, cuts: dict[str, list[float]], chance_dependency: float | None
) -> ExactDependency | None:
    """Return the dependency in `sample` under `cuts`, or None if it is inconsistent or may be due to chance."""
    full_index = build_combination_index(sample.dataset, cuts, sample.row_indices)
    if not full_index.is_consistent() or (chance_dependency or 0) >= MAX_CHANCE_DEPENDENCY:
        return None
    # Redundant columns split the blocks, which inflates the chance dependency.
    reduced_index = full_index.drop_redundant_columns()
    if not reduced_index.columns or not reduced_index.is_beyond_chance(chance_dependency):
        return None
    # A column that is redundant in a partial sample may be necessary in the whole table.
    index = reduced_index if sample.count_distinct_rows() == table_row_count else full_index
    names = [column.encoding.name for column in index.columns]
    return ExactDependency(cuts=cuts, columns=names, combinations=index.list_frequent_combinations())
