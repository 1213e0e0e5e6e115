"""The result of `core`."""

from dataclasses import dataclass

from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult
lazy from rsr.commands.core.view import render_result


@dataclass(frozen=True, kw_only=True, repr=False)
class Core(TableResult):
    """The columns that every reduct contains. Its frame has a row for each candidate column."""

    command = "core"
    repr_fields = ("core", "dependency", "full_dependency")
    core: list[str]
    dependency: float
    full_dependency: float
    significance: dict[str, float]

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        core = set(self.core)
        return {
            "attribute": list(self.significance),
            "in_core": [name in core for name in self.significance],
            "significance": list(self.significance.values()),
        }
