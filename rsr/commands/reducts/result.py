"""The result of `reducts`."""

from dataclasses import dataclass

from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult, declare_optional_field
lazy from rsr.commands.reducts.view import render_result


@dataclass(frozen=True, kw_only=True, repr=False)
class Reducts(TableResult):
    """The reducts of a table. Its frame has a row per reduct, or per candidate column if they were only counted."""

    command = "reducts"
    repr_fields = ("count", "complete", "sizes")
    count: int
    complete: bool
    timed_out: bool
    max_size: int | None
    required: list[str] | None = declare_optional_field()
    row: int | None = declare_optional_field()  # the row whose local reducts these are
    sizes: dict[str, int]  # the number of reducts of each size
    frequency: dict[str, int]  # the number of reducts that contain each attribute
    reducts: list[list[str]] | None = declare_optional_field()
    costs: list[float] | None = declare_optional_field()  # the total cost of each reduct

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        if self.reducts is None:
            return {"attribute": list(self.frequency), "reducts": list(self.frequency.values())}
        columns: FrameColumns = {"reduct": self.reducts, "size": [len(reduct) for reduct in self.reducts]}
        if self.costs is not None:
            columns["cost"] = self.costs
        return columns
