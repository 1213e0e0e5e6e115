"""Checks whether the columns of a batch predict its decision as they did in the baseline."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.table import Encoding
from rsr.drift.baseline import CheckVerdict, ColumnProfile, CountTable, DriftCheck, RelationStrength
from rsr.drift.checks import DriftLimits
from rsr.drift.columns import assign_levels
from rsr.drift.count_tables import assign_blocks, collapse_one_vs_rest, count_classes_per_block
from rsr.drift.significance import (
    SIGNIFICANT_LOG_RATIO,
    PredictionFit,
    compute_mild_ratio,
    decide_verdict,
    estimate_class_probabilities,
)
from rsr.preprocessing.values.column import NumericColumn, ParsedColumn


class RelationChecker:
    """Compares the saved count `tables` with the class counts of a batch in the same blocks."""

    def __init__(
        self,
        tables: Sequence[CountTable],
        levels: Mapping[str, IntArray],
        decision: ParsedColumn,
        decision_profile: ColumnProfile,
    ) -> None:
        self._decision = decision
        self._profile = decision_profile
        self._classes = assign_levels(decision, decision_profile)
        labelled_rows = np.flatnonzero(self._classes)
        classes = self._classes.take(labelled_rows)
        self._batch_counts: list[tuple[CountTable, IntArray]] = []
        for table in tables if len(labelled_rows) else ():
            blocks = assign_blocks(table.column, table.splits, levels).take(labelled_rows)
            counts = count_classes_per_block(blocks, len(table.counts), classes, decision_profile.level_count)
            self._batch_counts.append((table, counts))

    def predict_varied_fraction(self) -> float:
        """Return the predicted fraction of rows outside the batch's majority class. A seasonal batch may have few."""
        if not self._batch_counts:
            return 1
        table, counts = self._batch_counts[0]
        majority_class = counts.sum(axis=0).argmax()
        probabilities = estimate_class_probabilities(np.array(table.counts))
        return 1 - float(np.average(probabilities[:, majority_class], weights=counts.sum(axis=1)))

    def check_relations(self, limits: DriftLimits) -> Iterator[DriftCheck]:
        """Yield the check of the overall relation and, unless it fails, those of the strong columns and classes."""
        relations = [(table, counts, strength) for table, counts in self._batch_counts for strength in table.strengths]
        for index, (table, counts, strength) in enumerate(relations):
            fit = _fit_saved_prediction(table, strength, counts)
            if index == 0:
                overall_check = _check_relation("relation", None, strength, fit, limits.min_relation_ratio)
                yield overall_check
                if overall_check.verdict == "failed":
                    return
            elif not fit.expected_correlation:
                continue  # The column is constant, or the class is absent.
            elif strength.class_level is None:
                yield _check_relation("column-relation", table.column, strength, fit, limits.min_component_ratio)
            else:
                class_name = self._format_class(strength.class_level)
                yield _check_relation("class-relation", class_name, strength, fit, limits.min_component_ratio)

    def _format_class(self, level: int) -> str:
        """Return the name of the class `level`. A label is taken from the batch, since the baseline stores none."""
        decision = self._decision
        if isinstance(decision, NumericColumn):
            encoding = Encoding(decision.encoding.name, "numeric", tuple(self._profile.cuts))
            return encoding.format_interval(level - 1, level - 1)
        if level == self._profile.level_count - 1:
            return "(the rare ones)"
        first_row = (self._classes == level).argmax()
        return str(decision.labels[decision.codes[first_row]])


def _fit_saved_prediction(table: CountTable, strength: RelationStrength, batch_counts: IntArray) -> PredictionFit:
    """Return the fit to `batch_counts` of the probabilities in `table`, shrunk by the reliability of `strength`."""
    saved_counts = collapse_one_vs_rest(np.array(table.counts), strength.class_level)
    class_fractions: FloatArray = saved_counts.sum(axis=0) / saved_counts.sum()
    deviations: FloatArray = estimate_class_probabilities(saved_counts) - class_fractions
    probabilities: FloatArray = class_fractions + strength.reliability * deviations
    counts = collapse_one_vs_rest(batch_counts, strength.class_level)
    return PredictionFit.create_from_counts(probabilities, counts, calibrate=True)


def _check_relation(
    check: str, subject: str | None, strength: RelationStrength, fit: PredictionFit, min_ratio: float
) -> DriftCheck:
    """Return the check of `fit`, whose limit is `min_ratio` of the correlation expected in the batch's own blocks.

    In a seasonal batch, the expected correlation is lower than the saved one.
    """
    correlation = fit.correlation
    limit = min_ratio * fit.expected_correlation
    verdict: CheckVerdict = "too few rows"
    if fit.expected_correlation:
        retention = correlation / fit.expected_correlation
        if correlation < limit:
            verdict = decide_verdict(True, fit.compute_log_likelihood_ratio(retention, compute_mild_ratio(min_ratio)))
        elif subject is not None or fit.compute_log_likelihood_ratio(retention, 0) >= SIGNIFICANT_LOG_RATIO:
            verdict = "passed"  # The overall relation passes only if it is significant in the batch.
    return DriftCheck(
        check=check, subject=subject, then=strength.correlation, now=correlation, limit=limit, verdict=verdict
    )
