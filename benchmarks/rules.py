"""Compares the default `rsr rules` with a tuned decision tree and RIPPER, on the splits of `protocol.py`.

Usage: python -m benchmarks.rules [TABLE ...]
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import rsr
from benchmarks import protocol
from benchmarks.measure import print_header, print_row
from benchmarks.protocol import DECISION, EvaluationTable, TrainTestSplit
from benchmarks.rule_peers import evaluate_ripper, evaluate_tuned_tree

MAX_RIPPER_COLUMNS = 200  # On wider tables, RIPPER takes minutes per fold.
SOURCES_BY_TITLE = {
    "that they were tuned on": protocol.TUNING_CLASSIFICATION,
    "that were kept aside": protocol.HOLDOUT_CLASSIFICATION,
}


class LearnerScore(NamedTuple):
    accuracy: float
    rule_count: float

    def __str__(self) -> str:
        return f"{100 * self.accuracy:.1f} ({self.rule_count:.0f})"


class LearnerComparison(NamedTuple):
    """The scores on one table, averaged over its splits."""

    rsr_score: LearnerScore
    estimated_accuracy: float  # The held-out accuracy that rsr reported.
    tree_score: LearnerScore
    ripper_score: LearnerScore | None


def _evaluate_rsr(split: TrainTestSplit) -> tuple[float, int, float]:
    """Return the test accuracy, the rule count and the reported accuracy of `rsr.rules` on `split`."""
    result = rsr.rules(split.train, DECISION, keep_ids=True)
    return rsr.predict(result, split.test).accuracy, len(result.rules), result.held_out.accuracy


def _average_metrics(table: EvaluationTable, evaluate: Callable[[TrainTestSplit], Sequence[float]]) -> list[float]:
    """Return the mean of each metric of `evaluate` over the splits of `table`."""
    return [mean(values) for values in zip(*map(evaluate, table.splits), strict=True)]


def _compare_learners(table: EvaluationTable) -> LearnerComparison:
    accuracy, rule_count, estimated_accuracy = _average_metrics(table, _evaluate_rsr)
    supports_ripper = table.frame[DECISION].nunique() == 2 and len(table.feature_names) <= MAX_RIPPER_COLUMNS
    return LearnerComparison(
        rsr_score=LearnerScore(accuracy, rule_count),
        estimated_accuracy=estimated_accuracy,
        tree_score=LearnerScore(*_average_metrics(table, evaluate_tuned_tree)),
        ripper_score=LearnerScore(*_average_metrics(table, evaluate_ripper)) if supports_ripper else None,
    )


def _aggregate_scores(scores: Sequence[LearnerScore | None]) -> LearnerScore | None:
    """Return the mean accuracy and the median rule count of `scores`, or None if any score is missing."""
    if None in scores:
        return None
    return LearnerScore(mean(score.accuracy for score in scores), median(score.rule_count for score in scores))


def _print_comparison(label: str, comparison: LearnerComparison) -> None:
    estimate = f"{100 * comparison.estimated_accuracy:.1f}"
    print_row(label, comparison.rsr_score, estimate, comparison.tree_score, comparison.ripper_score or "-")


def _print_summary(label: str, comparisons: list[LearnerComparison]) -> None:
    """Print the aggregate of `comparisons`, if there are any, as a row with a bold `label`."""
    if not comparisons:
        return
    rsr_scores, estimates, tree_scores, ripper_scores = zip(*comparisons, strict=True)
    summary = LearnerComparison(
        _aggregate_scores(rsr_scores), mean(estimates), _aggregate_scores(tree_scores), _aggregate_scores(ripper_scores)
    )
    _print_comparison(f"**{label}**", summary)


def run_suite(table_paths: list[Path]) -> None:
    """Print the comparison on the packaged tables and on the known tables among `table_paths`."""
    headers = ("table", "`rsr rules`", "its own estimate", "tuned tree", "RIPPER")
    for title, sources in SOURCES_BY_TITLE.items():
        print_header(f"Rules on tables {title}: accuracy on new rows (rules or leaves)", *headers)
        comparisons = []
        for table in protocol.load_tables(sources, table_paths):
            comparison = _compare_learners(table)
            _print_comparison(table.name, comparison)
            comparisons.append(comparison)
        _print_summary(f"mean (median) of {len(comparisons)}", comparisons)
        ripper_comparisons = [comparison for comparison in comparisons if comparison.ripper_score]
        _print_summary(f"of the {len(ripper_comparisons)} with RIPPER", ripper_comparisons)


if __name__ == "__main__":
    run_suite([Path(argument) for argument in sys.argv[1:]])
