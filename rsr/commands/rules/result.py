"""The result of `rules`."""

from dataclasses import dataclass
from typing import Any

from rsr.base.table import Encoding
from rsr.drift.baseline import Baseline
from rsr.induction.rules import HeldOutScore, Rule
from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult, convert_to_columns, declare_optional_field
lazy from rsr.commands.rules.view import render_result


@dataclass(frozen=True, kw_only=True, repr=False)
class Rules(TableResult):
    """If-then rules. Its frame has a row for each."""

    command = "rules"
    repr_fields = ("algorithm", "rules", "attributes")
    algorithm: str
    attributes: list[str]  # the columns that occur in a condition
    classes: list[str]  # by descending frequency; the first is the default prediction
    class_shares: dict[str, float]  # the fraction of rows in each class
    rules: list[Rule]
    held_out: HeldOutScore | None = declare_optional_field()
    encodings: list[Encoding]  # of the attributes and the decision
    reading: dict[str, Any]  # the options and inferences used to read the table
    gate_baseline: Baseline | None = declare_optional_field()

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        columns = convert_to_columns(Rule, self.rules)
        return {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
