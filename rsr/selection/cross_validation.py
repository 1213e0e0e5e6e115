"""Column selection with an unbiased score: the whole search is repeated per fold and scored on the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsr.base import progress
from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.evaluation.scoring import PredictionScore, PredictionScorer
from rsr.selection.diagnostics import find_leaking_columns, find_substitutes
from rsr.selection.fitting import FittedModel, TrainingRows
from rsr.selection.forward_selection import ForwardSelector

FOLD_COUNT = 4
_SUFFICIENT_HELD_OUT_ROWS = 1000  # No further fold is scored once this many rows have been held out
_SUFFICIENT_HELD_OUT_GROUPS = 200  # and, if there are groups, this many groups.
_SKIP_REFIT_ROW_COUNT = 5000  # From this size on, the first fold's selection is final: no search runs on all rows.
_MIN_ORDERED_COLUMNS = 8  # Forward selection orders at least this many columns, even if fewer are selected.
_EXTRA_CURVE_POINTS = 2  # The score curve continues for this many columns after the selected ones.
_MAX_FULL_MODEL_COLUMNS = 40  # Bounds the cost of `full_score`.


@dataclass(frozen=True)
class SelectionFit:
    ranking: list[int]  # All columns.
    selected_count: int  # Length of the selected prefix of `ranking`.
    gains: list[float]  # In ranking order: the fraction of the null model's squared error that each column removes.
    curve: list[PredictionScore]  # Entry i scores the first i + 1 columns.
    score: PredictionScore
    full_score: PredictionScore
    baseline: PredictionScore
    majority_class: int  # The class that the baseline predicts.
    held_out_row_count: int
    substitutes: dict[int, list[int]]
    pairs: list[tuple[int, int]]
    leaks: list[int]


@dataclass(frozen=True)
class _FoldSelection:
    """A search on all rows except `held_out`."""

    selector: ForwardSelector
    held_out_indices: IntArray
    held_out: TrainingRows


def select_columns(
    rows: TrainingRows, size: int | None, required: Sequence[int], seed: int, class_factors: FloatArray | None = None
) -> SelectionFit:
    """Return a scored selection of `size` columns (None: as many as help) that includes the `required` ones.

    `class_factors` holds, per class, the number of table rows that one sampled row represents.
    """
    row_folds = _assign_outer_folds(rows, seed)
    folds: list[_FoldSelection] = []
    for fold_index in range(row_folds.max() + 1):
        progress.report_progress("Choosing columns, and scoring them on held-out rows")
        held_out_indices = np.flatnonzero(row_folds == fold_index)
        selector = _run_search(rows.take_rows(np.flatnonzero(row_folds != fold_index)), size, required, seed)
        folds.append(_FoldSelection(selector, held_out_indices, rows.take_rows(held_out_indices)))
        if _has_enough_held_out(rows, row_folds <= fold_index):
            break
    progress.report_progress("Choosing columns")
    final = folds[0].selector if rows.row_count >= _SKIP_REFIT_ROW_COUNT else _run_search(rows, size, required, seed)
    final.fit_prefix(max(final.size + _EXTRA_CURVE_POINTS, _MIN_ORDERED_COLUMNS))

    scored_rows = np.concatenate([fold.held_out_indices for fold in folds])
    groups = None if rows.groups is None else rows.groups[scored_rows]
    scorer = PredictionScorer(rows.target.take_rows(scored_rows), groups, rows.target.prior_prediction, class_factors)
    baseline = scorer.score_baseline()

    def score_fits(fits: Sequence[FittedModel]) -> PredictionScore:
        predictions = [fit.predict_unseen(fold.held_out) for fit, fold in zip(fits, folds, strict=True)]
        return scorer.score_predictions(np.concatenate(predictions, axis=1))

    # Each fold uses its own selection size, so that the held-out rows do not influence the size either.
    selectors = [fold.selector for fold in folds]
    score = score_fits([selector.fit_prefix(selector.size) for selector in selectors]) if final.size else baseline
    curve = [
        score if count == final.size else score_fits([selector.fit_prefix(count) for selector in selectors])
        for count in range(1, min(final.size + _EXTRA_CURVE_POINTS, rows.column_count) + 1)
    ]
    return SelectionFit(
        ranking=final.rank_columns(),
        selected_count=final.size,
        gains=_compute_ranking_gains(final),
        curve=curve,
        score=score,
        full_score=score if final.size == rows.column_count else score_fits(list(map(_fit_full_model, selectors))),
        baseline=baseline,
        majority_class=scorer.majority_class,
        held_out_row_count=len(scored_rows),
        substitutes=find_substitutes(final),
        pairs=final.fit_prefix(final.size).pairs,
        leaks=find_leaking_columns(final),
    )


def select_columns_without_scoring(rows: TrainingRows, required: Sequence[int], seed: int) -> list[int]:
    """Return the columns that `select_columns` selects with `size=None`."""
    if rows.row_count >= _SKIP_REFIT_ROW_COUNT:
        rows = rows.take_rows(np.flatnonzero(_assign_outer_folds(rows, seed) != 0))
    return _run_search(rows, None, required, seed).selected


def _assign_outer_folds(rows: TrainingRows, seed: int) -> IntArray:
    """Return the fold of each of `rows`, out of three folds if that saves a search, otherwise out of `FOLD_COUNT`."""
    use_three_folds = 1.5 * _SUFFICIENT_HELD_OUT_ROWS <= rows.row_count < FOLD_COUNT * _SUFFICIENT_HELD_OUT_ROWS
    return rows.assign_folds(3 if use_three_folds else FOLD_COUNT, seed)


def _has_enough_held_out(rows: TrainingRows, is_held_out: BoolArray) -> bool:
    if rows.groups is not None and len(np.unique(rows.groups[is_held_out])) < _SUFFICIENT_HELD_OUT_GROUPS:
        return False
    return bool(np.count_nonzero(is_held_out) >= _SUFFICIENT_HELD_OUT_ROWS)


def _run_search(rows: TrainingRows, size: int | None, required: Sequence[int], seed: int) -> ForwardSelector:
    selector = ForwardSelector(rows, required, seed)
    selector.run_selection(size)
    return selector


def _fit_full_model(selector: ForwardSelector) -> FittedModel:
    """Return the model of all columns; in a wide table, of the best ones by `selector` and by univariate gain."""
    strongest = np.argsort(-selector.screener.univariate_gains, kind="stable")[: _MAX_FULL_MODEL_COLUMNS // 3].tolist()
    columns = list(dict.fromkeys([*selector.order, *strongest, *selector.rank_columns()]))
    return selector.fitter.fit_columns(columns[: max(_MAX_FULL_MODEL_COLUMNS, len(selector.order))])


def _compute_ranking_gains(selector: ForwardSelector) -> list[float]:
    """Return the incremental gains in ranking order: from fitted models if selected, otherwise from screening."""
    ranking = selector.rank_columns()
    gains = {column: float(selector.screener.latest_gains[column]) for column in ranking}
    gains |= {column: selector.compute_gain(index) for index, column in enumerate(ranking[: selector.size])}
    for first, second in selector.fit_prefix(selector.size).pairs:
        gains[first] = gains[second] = (gains[first] + gains[second]) / 2
    return [max(gains[column], 0.0) for column in ranking]
