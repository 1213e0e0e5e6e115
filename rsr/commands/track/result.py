"""The result of `track`."""

from dataclasses import dataclass

from rsr.commands.reduce.result import Reduction
from rsr.rendering.page import Page
from rsr.rendering.result import declare_optional_field
from rsr.tracking.operations import PreviousState
lazy from rsr.commands.track.view import render_result


@dataclass(frozen=True, kw_only=True, repr=False)
class Tracked(Reduction):
    """The reduct of a tracked table, and how the last update changed it."""

    command = "track"
    before: PreviousState | None = declare_optional_field()
    changed: bool  # Whether the reduct was repaired.
    came: list[str]  # The attributes added to the reduct.
    went: list[str]  # The attributes removed from the reduct.
    conflicts: list[list[int]]  # Pairs of current row numbers that the previous reduct does not discern.
    caused_by: list[int]  # The row numbers in the update's table that invalidated the previous reduct.
    full_pass: bool  # Whether all tracked rows were read.
    repeated: bool  # Whether the same rows were already added, or already removed.

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)
