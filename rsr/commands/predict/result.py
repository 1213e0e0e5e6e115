"""The result of `predict`."""

from dataclasses import dataclass

from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult, declare_optional_field
lazy from rsr.commands.predict.view import render_result


@dataclass(frozen=True, kw_only=True, repr=False)
class Predictions(TableResult):
    """The predictions of saved rules for a table. Its frame has a row for each input row."""

    command = "predict"
    repr_fields = ("predictions", "coverage", "accuracy")
    predictions: list[str]
    probabilities: list[float | None]  # the confidence of the rule applied to each row
    deciding_rules: list[int | None]  # one-based rule numbers; None if no rule matches
    coverage: float  # the fraction of rows that match a rule
    unmatched: list[int]  # the one-based numbers of the other rows, which get `default`
    default: str  # the majority class
    unseen: dict[str, int | None]  # per column, the count of rows with a value absent from training; None if unknown
    # The remaining fields are computed on the rows that have a decision.
    weighted: bool | None = declare_optional_field()  # whether each row counts by its weight
    accuracy: float | None = declare_optional_field()
    matched_accuracy: float | None = declare_optional_field()
    majority_accuracy: float | None = declare_optional_field()  # of always predicting `default`
    recall: dict[str, float | None] | None = declare_optional_field()  # per actual class
    precision: dict[str, float | None] | None = declare_optional_field()  # per predicted class
    # The row count or total weight, keyed by the actual class and then by the predicted class.
    confusion: dict[str, dict[str, float]] | None = declare_optional_field()

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        return {
            "predicted": self.predictions,
            "matched": [rule is not None for rule in self.deciding_rules],
            "probability": self.probabilities,
            "rule": self.deciding_rules,
        }
