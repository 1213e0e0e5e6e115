"""The result of `select`."""

from dataclasses import dataclass
from typing import Any

from rsr.base.table import Encoding
from rsr.drift.baseline import Baseline
from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult, declare_optional_field
lazy from rsr.commands.select.view import render_result

ACCURACY = "accuracy"
R_SQUARED = "r2"


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """The held-out score of the first `size` columns of the ranking."""

    size: int
    attribute: str  # the column added at this size
    score: float
    gain: float  # over the previous size
    balanced_score: float | None = declare_optional_field()


@dataclass(frozen=True, kw_only=True)
class BalancedScores:
    """Balanced accuracies: the mean recall of predictions made under a uniform class prior."""

    score: float
    full_score: float
    baseline: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Selection(TableResult):
    """The selected columns and their held-out scores. Its frame has a row for each candidate, in ranking order."""

    command = "select"
    repr_fields = ("selected", "metric", "score", "full_score", "baseline")
    selected: list[str]  # in order of selection
    ranking: list[str]  # every candidate, the selected first
    metric: str  # ACCURACY or R_SQUARED
    score: float
    score_error: float  # its standard error
    full_score: float  # of all candidates
    baseline: float  # the score of a constant prediction
    guess: str | None  # the majority class; None for regression, which predicts the mean
    balanced: BalancedScores | None = declare_optional_field()  # set if the classes are imbalanced
    curve: list[CurvePoint]
    importance: dict[str, float]  # the fraction of the baseline's squared error that each candidate removes
    stand_ins: dict[str, list[str]]  # per selected column, the candidates that can substitute for it
    pairs: list[list[str]]  # selected columns that are predictive only in combination
    leaks: list[str]  # columns with suspected target leakage
    rows_used: int  # the sample size
    rows_held_out: int
    parameters: dict[str, Any]
    encodings: list[Encoding]  # of the selected columns and the decision
    reading: dict[str, Any]  # the options and inferences used to read the table
    gate_baseline: Baseline | None = declare_optional_field()  # the reference that `check` compares a batch with

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        scores = {point.attribute: point.score for point in self.curve}
        return {
            "attribute": self.ranking,
            "selected": [index < len(self.selected) for index in range(len(self.ranking))],
            "score": [scores.get(name) for name in self.ranking],
            "importance": [self.importance[name] for name in self.ranking],
            "stand_ins": [self.stand_ins.get(name, []) for name in self.ranking],
        }
