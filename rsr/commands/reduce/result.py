"""The result of `reduce`."""

from dataclasses import dataclass, replace
from typing import Any

from rsr.base.table import Encoding
from rsr.drift.baseline import Baseline
from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult, declare_optional_field
from rsr.roughsets.steps import ExplanationStep
lazy from rsr.commands.reduce.view import render_result

_MAX_CHANCE_FRACTION = 0.5


@dataclass(frozen=True, kw_only=True, repr=False)
class Reduction(TableResult):
    """A reduct, with its verified properties. Its frame has a row for each candidate column."""

    command = "reduce"
    repr_fields = ("reduct", "core", "dependency", "minimum")
    method: str
    core: list[str]
    reduct: list[str]
    dependency: float
    full_dependency: float
    chance_dependency: float | None = None  # the reduct's dependency on shuffled decisions
    preserves: str
    is_reduct: bool
    minimum: bool
    lower_bound: int
    significance: dict[str, float] | None = declare_optional_field()  # the dependency lost by removing each attribute
    parameters: dict[str, Any]
    encodings: list[Encoding]  # of the reduct and the decisions
    reading: dict[str, Any] | None = declare_optional_field()  # the options and inferences used to read the table
    details: dict[str, Any] | None = declare_optional_field()
    steps: list[ExplanationStep] | None = declare_optional_field()
    stopped: str | None = declare_optional_field()
    # Per attribute of the reduct: two rows that only it discerns, their cells, and the columns that can replace it.
    witnesses: dict[str, list[int]] | None = declare_optional_field()
    witness_cells: dict[str, list[dict[str, str | None]]] | None = declare_optional_field()
    substitutes: dict[str, list[str]] | None = declare_optional_field()
    proof: list[list[int]] | None = declare_optional_field()  # pairs of rows that no smaller set of columns discerns
    no_proof: str | None = declare_optional_field()  # the reason why `proof` is None
    gate_baseline: Baseline | None = declare_optional_field()  # the reference that `check` compares a batch with

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        candidates = self.table.attributes
        reduct = set(self.reduct)
        core = set(self.core)
        significance = self.significance or {}
        return {
            "attribute": candidates,
            "in_reduct": [name in reduct for name in candidates],
            "in_core": [name in core for name in candidates],
            "significance": [significance.get(name) for name in candidates],
        }

    def drop_explanation(self) -> Reduction:
        """Return a copy without the fields that `explain=True` adds."""
        field_names = ("steps", "stopped", "witnesses", "witness_cells", "substitutes", "proof", "no_proof")
        return replace(self, **dict.fromkeys(field_names))  # type: ignore[arg-type]

    @property
    def is_mostly_chance(self) -> bool:
        """Whether `chance_dependency` exceeds half of `dependency`."""
        if self.chance_dependency is None or not self.reduct:
            return False
        return self.chance_dependency > _MAX_CHANCE_FRACTION * self.dependency > 0
