"""The result of `check`."""

from dataclasses import dataclass

from rsr.drift.baseline import DriftCheck
from rsr.rendering.page import Page
from rsr.rendering.result import FrameColumns, TableResult, convert_to_columns
lazy from rsr.commands.check.view import render_result
lazy from rsr.pipeline.dependency_check import DependencyMeasurement
lazy from rsr.pipeline.encoded_dataset import EncodedDataset


@dataclass(frozen=True, kw_only=True, repr=False)
class Check(TableResult):
    """The outcome of checking a batch or a set of columns. Its data frame has one row for each of the `checks`."""

    command = "check"
    repr_fields = ("ok", "reduct", "dependency", "full_dependency")
    ok: bool  # no check failed
    checks: list[DriftCheck]  # failures first
    small_batch: bool  # the batch has too few rows to detect every failure
    tolerance: float | None  # None without a saved result
    reduct: list[str]
    keeps_dependency: bool  # `reduct` reaches `min_dependency`, or by default `full_dependency`
    dependency: float
    full_dependency: float
    min_dependency: float | None
    redundant: list[str]  # Each of these columns can be removed individually.
    conflicts: list[list[int]]  # pairs of 1-based row numbers
    separated_by: list[list[str]]  # per conflict, columns that distinguish its rows

    @classmethod
    def create_from_measurement(
        cls, encoded: EncodedDataset, measurement: DependencyMeasurement, min_dependency: float | None
    ) -> Check:
        """Return the result that has only the checks of `measurement`."""
        return cls(
            table=encoded.summary,
            ok=all(check.verdict == "passed" for check in measurement.checks),
            checks=sorted(measurement.checks, key=DriftCheck.get_severity_rank),
            small_batch=False,
            tolerance=None,
            reduct=measurement.columns,
            keeps_dependency=measurement.keeps_dependency,
            dependency=measurement.dependency,
            full_dependency=encoded.full_dependency,
            min_dependency=min_dependency,
            redundant=measurement.redundant,
            conflicts=measurement.conflicts,
            separated_by=measurement.separated_by,
            notes=measurement.notes,
            timings={},
        )

    def render_to_page(self, page: Page) -> None:
        render_result(self, page)

    def build_frame_columns(self) -> FrameColumns:
        return convert_to_columns(DriftCheck, self.checks)
