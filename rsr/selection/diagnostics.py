"""Diagnostics of a selection: substitutes for the selected columns, and suspected target leakage."""

import math

import numpy as np

from rsr.evaluation.targets import ClassificationTarget
from rsr.selection.forward_selection import ForwardSelector
from rsr.selection.redundancy import find_similar_columns

_MAX_TRIALS_PER_COLUMN = 3  # Substitutes that are evaluated in a model.
_MAX_TRIAL_CELLS = 500_000  # Approximate budget, in rows x columns, of all models that evaluate substitutes.
_MIN_RETAINED_GAIN = 0.75  # Fraction of a column's gain that its substitute must retain.
_MAX_LEAKAGE_COLUMNS = 16  # Limits both the suspected columns and the columns that they are compared with.


def find_substitutes(selector: ForwardSelector) -> dict[int, list[int]]:
    """Map each column that `selector` selected to the similar columns, if any, that can replace it at little loss."""
    fitter = selector.fitter
    selected = selector.selected
    selected_r2 = fitter.compute_r2(fitter.fit_columns(selected))
    codes = selector.rows.bins.fine.codes
    substitutes, untested = {}, {}
    for column, similar in zip(selected, find_similar_columns(selector.rows.bins, selected), strict=True):
        substitutes[column] = [other for other in similar if (codes[other] == codes[column]).all()]
        untested[column] = [other for other in similar if other not in substitutes[column]]

    # Identical columns need no trial. The others are tried most similar first, within the budget.
    ranks = range(_MAX_TRIALS_PER_COLUMN)
    trials = [(column, untested[column][rank]) for rank in ranks for column in selected if rank < len(untested[column])]
    max_trials = max(_MAX_TRIAL_CELLS // (2 * (selector.rows.row_count + 1000) * max(len(selected), 1)), 4)
    for column, candidate in trials[:max_trials]:
        remaining = [other for other in selected if other != column]
        column_gain = selected_r2 - fitter.compute_r2(fitter.fit_columns(remaining))
        substitution_loss = selected_r2 - fitter.compute_r2(fitter.fit_columns([*remaining, candidate]))
        if substitution_loss <= (1 - _MIN_RETAINED_GAIN) * max(column_gain, 0):
            substitutes[column].append(candidate)
    return {column: others for column, others in substitutes.items() if others}


def find_leaking_columns(selector: ForwardSelector) -> list[int]:
    """Return the columns that alone predict the target almost perfectly, and far better than the others together."""
    fitter = selector.fitter
    max_error = 0.1 if isinstance(selector.rows.target, ClassificationTarget) else 0.06
    max_error *= max(1 - 5 / math.sqrt(selector.rows.row_count), 0.2)  # A small sample can be fitted well by chance.
    gains = selector.screener.univariate_gains
    ranking = np.argsort(-gains, kind="stable").tolist()
    candidates = [column for column in ranking[:_MAX_LEAKAGE_COLUMNS] if gains[column] > 0.6]
    errors = {column: 1 - fitter.compute_r2(fitter.fit_columns([column])) for column in candidates}
    leak_candidates = [column for column, error in errors.items() if error < max_error]
    others = [column for column in ranking if column not in leak_candidates][:_MAX_LEAKAGE_COLUMNS]
    if not leak_candidates or not others:
        return []
    reference_error = 1 - fitter.compute_r2(fitter.fit_columns(others))
    return [column for column in leak_candidates if reference_error > max(4 * errors[column], 0.05)]
