"""A dataset encoded for one relation, with the mapping between attribute indices and column names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rsr.base.formatting import quote_value
from rsr.base.options import ColumnSelectors
from rsr.base.table import AttributeIndices, DecisionTable, Encoding
from rsr.io.column_names import ColumnResolver
from rsr.io.raw_table import RawTable
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.values.column import ParsedColumn
from rsr.rendering.result import TableSummary
from rsr.roughsets.criteria import Problem


@dataclass(frozen=True, eq=False)
class EncodedDataset:
    """The result of `Backend.encode_dataset`."""

    dataset: Dataset
    table: DecisionTable  # has no rows if they are on a cluster
    problem: Problem
    row_count: int

    def get_attribute_names(self, attributes: Sequence[int]) -> list[str]:
        """Return the names of `attributes`, in column order."""
        return [self.problem.attribute_names[attribute] for attribute in sorted(attributes)]

    def resolve_attributes(self, selectors: ColumnSelectors | None) -> AttributeIndices:
        """Return the attribute indices of `selectors`, in which a position refers to the columns of the input."""
        raw = self.dataset.raw
        attribute_by_name = {name: attribute for attribute, name in enumerate(self.problem.attribute_names)}
        names = [raw.names[index] for index in ColumnResolver(raw.names, raw.source).resolve_columns(selectors)]
        for name in names:
            if name not in attribute_by_name:
                reason = self.dataset.excluded_columns.get(name, "it is the decision")
                cause = f"{quote_value(name)} is not a candidate attribute ({reason})"
                raise raw.create_error(cause, "Remove it from the list of attributes.")
        return tuple(attribute_by_name[name] for name in names)

    def get_encodings(self, attributes: Sequence[int]) -> list[Encoding]:
        """Return the encodings of `attributes` in column order, followed by those of the decisions."""
        encodings = [self.table.attributes[attribute].encoding for attribute in sorted(attributes)]
        return encodings + self.dataset.decision_encodings

    def get_conditions(self, condition_names: Sequence[str]) -> list[ParsedColumn]:
        """Return the columns for `condition_names`, which may come from a saved result and differ in spelling."""
        resolver = ColumnResolver(self.dataset.names)
        return [self.dataset.conditions[resolver.resolve_name(name)] for name in condition_names]

    def list_required_columns(self, condition_names: Sequence[str]) -> list[str]:
        """Return this table's names for `condition_names`, its weight column if any, and its decisions."""
        names = [column.encoding.name for column in self.get_conditions(condition_names)]
        return list(filter(None, [*names, self.dataset.weight_column, *self.dataset.decision_names]))

    def build_row_subset(
        self, raw_subset: RawTable, condition_names: Sequence[str], take_rows: Callable[[ParsedColumn], ParsedColumn]
    ) -> Dataset:
        """Return an unweighted dataset of the rows in `raw_subset`. `take_rows` restricts a full column to them."""
        return Dataset(
            source=raw_subset,
            raw=raw_subset,
            options=self.dataset.options,
            conditions=tuple(map(take_rows, self.get_conditions(condition_names))),
            decisions=tuple(map(take_rows, self.dataset.decisions)),
            excluded_columns={},
            notes=(),
            weight_column=self.dataset.weight_column,
            source_rows=raw_subset.source_rows,
            saved_cuts={encoding.name: encoding.cuts for encoding in self.get_encodings(self.problem.attributes)},
        )

    @cached_property
    def summary(self) -> TableSummary:
        return TableSummary.create_from_encodings(
            self.row_count,
            attributes=list(self.problem.attribute_names),
            decision=self.dataset.decision_names,
            ignored=list(self.dataset.excluded_columns),
            encodings=self.get_encodings(self.problem.attributes),
            missing=self.dataset.options.missing,
        )

    @property
    def full_dependency(self) -> float:
        return self.problem.compute_dependency(self.problem.full_granulation)
