"""The result of `describe`."""

from dataclasses import dataclass

from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult, convert_to_columns, declare_optional_field
lazy from rsr.commands.describe.view import render_result


@dataclass(frozen=True, kw_only=True)
class ColumnReport:
    """The role, type and value counts of one column."""

    name: str
    role: str  # "attribute", "decision" or "left out"
    kind: str
    distinct: int  # the count of distinct non-missing values
    missing: int
    bins: list[float] | None = declare_optional_field()
    reason: str | None = declare_optional_field()


@dataclass(frozen=True, kw_only=True)
class ApproximationReport:
    """The sizes and measures of one class's lower and upper approximation."""

    size: int
    lower: int
    upper: int
    boundary: int
    accuracy: float
    belief: float
    plausibility: float
    lower_rows: list[int] | None = declare_optional_field()
    upper_rows: list[int] | None = declare_optional_field()


@dataclass(frozen=True, kw_only=True)
class MatrixEntry:
    """One entry of the discernibility matrix: two row numbers, and the attributes that discern them."""

    rows: list[int]
    attributes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Description(TableResult):
    """How a table was read, and each class's approximations. Its frame has a row for each column."""

    command = "describe"
    repr_fields = ("columns", "dependency", "accuracy")
    columns: list[ColumnReport]
    attributes: list[str]  # the attributes that the metrics below are computed on
    dependency: float
    accuracy: float | None
    classes: dict[str, ApproximationReport]
    conflicts: list[list[int]]
    matrix: list[MatrixEntry] | None = declare_optional_field()

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        return convert_to_columns(ColumnReport, self.columns)
