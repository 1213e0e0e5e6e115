"""The result of `compare`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from rsr.base.formatting import escape_spreadsheet_formula
from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, Result, TableResult, convert_to_columns, declare_optional_field
lazy from rsr.commands.compare.view import render_comparisons, render_result


@dataclass(frozen=True, kw_only=True)
class FoldTrial:
    """A method's reduct on one fold's training rows, and its scores on the held-out rows."""

    reduct: list[str]
    dependency: float
    is_reduct: bool
    seconds: float
    accuracy: float
    full_accuracy: float
    majority_accuracy: float


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One method's row in a comparison. `error` is set if it did not finish."""

    method: str
    reduct: list[str] | None = None
    dependency: float | None = None
    is_reduct: bool = False
    seconds: float = 0
    preserves: str | None = None
    above_minimum: int | None = None  # attributes beyond the lower bound, if it preserves the positive region
    error: str | None = declare_optional_field()
    accuracy: float | None = declare_optional_field()
    accuracy_spread: float | None = declare_optional_field()
    beats_guessing: bool | None = declare_optional_field()
    folds: list[FoldTrial] | None = declare_optional_field()
    stability: dict[str, float] | None = declare_optional_field()  # the fraction of folds that selected each attribute


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(TableResult):
    """Several methods on one table. Its frame has a row for each method."""

    command = "compare"
    repr_fields = ("results", "lower_bound", "minimum_proven")
    core: list[str]
    full_dependency: float
    lower_bound: int
    minimum_proven: bool
    results: list[Trial]
    folds: int | None = declare_optional_field()
    metric: str | None = declare_optional_field()  # what the accuracy fields hold: "accuracy", or "r2" for regression
    full_accuracy: float | None = declare_optional_field()
    full_accuracy_spread: float | None = declare_optional_field()
    majority_accuracy: float | None = declare_optional_field()

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        columns = convert_to_columns(Trial, self.results)
        del columns["folds"]
        return columns


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparisons(Result):
    """Several methods on several tables. Its frame has a row for each table, method and fold."""

    command = "compare"
    repr_fields = ("tables",)
    tables: dict[str, Comparison]

    def render_to_page(self, page: Page) -> None:
        render_comparisons(self, page)

    def build_frame_columns(self) -> FrameColumns:
        return build_fold_table(self.tables)


def build_fold_table(comparisons: Mapping[str, Comparison]) -> FrameColumns:
    """Return a row per table, method and fold of `comparisons`. A method without folds has one row per table."""
    rows = []
    for title, comparison in comparisons.items():
        for trial in comparison.results:
            for number, fold in enumerate(trial.folds or [None], 1):
                run = fold or trial
                rows.append(
                    {
                        "table": escape_spreadsheet_formula(title),
                        "method": trial.method,
                        "fold": fold and number,
                        "size": None if run.reduct is None else len(run.reduct),
                        "reduct": None if run.reduct is None else json.dumps(run.reduct, ensure_ascii=False),
                        "dependency": run.dependency,
                        "is_reduct": run.is_reduct,
                        "seconds": run.seconds,
                        "metric": fold and comparison.metric,
                        "score": fold and fold.accuracy,
                        "full_score": fold and fold.full_accuracy,
                        "baseline": fold and fold.majority_accuracy,
                        "error": trial.error and escape_spreadsheet_formula(trial.error),
                    }
                )
    return {key: [row[key] for row in rows] for key in rows[0]}
