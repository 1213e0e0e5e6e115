"""The result of `apply`."""

from dataclasses import dataclass

from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult
lazy from rsr.commands.apply.view import render_result


@dataclass(frozen=True, kw_only=True, repr=False)
class Applied(TableResult):
    """A summary of the written table. Its frame has a row for each saved column."""

    command = "apply"
    repr_fields = ("output", "binned")
    output: str
    binned: bool
    unseen: dict[str, int | None]  # per column, the count of rows with a value absent from training; None if unknown

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        return {"attribute": self.table.attributes}
