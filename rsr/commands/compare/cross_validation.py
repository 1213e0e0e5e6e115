"""Cross-validation for `compare --cv`. Cuts and attributes are fitted on the training rows of each fold only."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean, stdev

import numpy as np

from rsr.base import progress
from rsr.base.arrays import BoolArray, NumberArray
from rsr.base.formatting import format_count
from rsr.base.options import MethodParameters
from rsr.commands.compare.result import Comparison, FoldTrial, Trial
from rsr.commands.compare.trials import MethodRunner
from rsr.evaluation.folds import assign_stratified_folds, is_regression_target
from rsr.evaluation.tree_evaluator import DecisionTreeEvaluator
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.column import NumericColumn


class _FoldEvaluator:
    """Runs methods on the training rows of one fold, and scores their attributes on its test rows."""

    def __init__(
        self,
        fold_number: int,
        is_test: BoolArray,
        dataset: Dataset,
        evaluator: DecisionTreeEvaluator,
        parameters: MethodParameters,
    ) -> None:
        training_rows = np.flatnonzero(~is_test)
        test_rows = np.flatnonzero(is_test)
        self._fold_number = fold_number
        self._indices_by_name = {name: index for index, name in enumerate(dataset.names)}
        self._runner = MethodRunner(dataset, parameters, training_rows)
        self._score_attributes = cache(
            lambda attributes: evaluator.score_attributes(attributes, training_rows, test_rows)
        )
        self.full_score = self._score_attributes(tuple(self._indices_by_name.values()))
        self.baseline_score = self._score_attributes(())

    def extend_trial(self, trial: Trial) -> Trial:
        """Return `trial` with this fold appended, or with an `error` if its method fails on this fold."""
        training_trial = self._runner.run_trial(trial.method)
        if training_trial.reduct is None or training_trial.dependency is None:
            return replace(trial, error=f"in fold {self._fold_number}: {training_trial.error}", folds=None)
        attributes = tuple(sorted(self._indices_by_name[name] for name in training_trial.reduct))
        fold_trial = FoldTrial(
            reduct=training_trial.reduct,
            dependency=training_trial.dependency,
            is_reduct=training_trial.is_reduct,
            seconds=training_trial.seconds,
            accuracy=self._score_attributes(attributes),
            full_accuracy=self.full_score,
            majority_accuracy=self.baseline_score,
        )
        return replace(trial, folds=[*(trial.folds or []), fold_trial])


def cross_validate(
    comparison: Comparison, dataset: Dataset, fold_count: int, parameters: MethodParameters
) -> Comparison:
    """Return `comparison` with the held-out scores of each method over `fold_count` folds of `dataset`."""
    targets = _get_targets(dataset)
    _validate_fold_count(dataset, fold_count, len(targets))
    seed = parameters.seed or 0
    evaluator = DecisionTreeEvaluator(dataset.unbinned, targets, dataset.groups, seed)
    row_folds = assign_stratified_folds(targets, fold_count, seed, dataset.groups)
    trials = list(comparison.results)
    full_scores = []
    baseline_scores = []
    for fold_index in range(fold_count):
        fold = _FoldEvaluator(fold_index + 1, row_folds == fold_index, dataset, evaluator, parameters)
        full_scores.append(fold.full_score)
        baseline_scores.append(fold.baseline_score)
        for trial_index, trial in enumerate(trials):
            progress.report_progress(f"Fold {fold_index + 1} of {fold_count}: {trial.method}", fold_index / fold_count)
            if trial.error is None:
                trials[trial_index] = fold.extend_trial(trial)
    return replace(
        comparison,
        results=[_add_fold_statistics(trial, dataset.names) for trial in trials],
        folds=fold_count,
        metric="r2" if is_regression_target(targets) else "accuracy",
        full_accuracy=fmean(full_scores),
        full_accuracy_spread=stdev(full_scores),
        majority_accuracy=fmean(baseline_scores),
    )


def _get_targets(dataset: Dataset) -> NumberArray:
    """Return the unbinned values of the decision of `dataset` if it is binned, and otherwise its class codes."""
    table = dataset.unbinned
    assert table.decision is not None and table.classes is not None
    if isinstance(dataset.decision, NumericColumn) and table.decision.encoding.cuts is not None:
        return dataset.decision.row_values
    return table.classes


def _validate_fold_count(dataset: Dataset, fold_count: int, row_count: int) -> None:
    max_fold_count = row_count if dataset.groups is None else len(np.unique(dataset.groups))
    if fold_count > max_fold_count:
        units = format_count(max_fold_count, "row" if dataset.groups is None else "group")
        raise dataset.raw.create_error(f"--cv {fold_count} exceeds the table's {units}", "Decrease --cv.")


def _add_fold_statistics(trial: Trial, attribute_names: Sequence[str]) -> Trial:
    """Return `trial` with the mean and spread of its fold scores, and how often each attribute was selected."""
    if trial.folds is None:
        return trial
    selection_counts = Counter(name for fold in trial.folds for name in fold.reduct)
    scores = [fold.accuracy for fold in trial.folds]
    return replace(
        trial,
        accuracy=fmean(scores),
        accuracy_spread=stdev(scores),
        beats_guessing=fmean(scores) > fmean(fold.majority_accuracy for fold in trial.folds),
        stability={name: selection_counts[name] / len(scores) for name in attribute_names if name in selection_counts},
    )
