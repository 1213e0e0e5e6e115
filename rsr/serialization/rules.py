"""Loading and validation of a saved `rules` result."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from rsr.base.table import WILDCARD, Encoding, Label
from rsr.drift.baseline import FiniteFloat
from rsr.induction.rules import COMPARISON_OPERATORS, NEGATION_KEY, ORDERED_ALGORITHM, Condition, Rule
from rsr.serialization.documents import SavedResultSource, read_document
from rsr.serialization.table import InvalidDocumentError, SavedTable, StoredResult, build_saved_table


class StoredRule(msgspec.Struct):
    """The keys of an item of `rules` that prediction needs."""

    conditions: dict[str, Label | list[Label] | dict[str, list[Label] | FiniteFloat]]
    decision: str
    support: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
    confidence: Annotated[float, msgspec.Meta(gt=0, le=1)]
    certain: bool
    minority: bool | None = None


class StoredBaselineWeight(msgspec.Struct):
    """The key of `gate_baseline` that prediction needs."""

    weight: str | None = None


class StoredRules(StoredResult, kw_only=True):
    """The result of `rules`. Format 1 lacks the keys with a default."""

    algorithm: str
    classes: Annotated[list[str], msgspec.Meta(min_length=1)]
    rules: list[StoredRule]
    class_fractions: dict[str, FiniteFloat] = msgspec.field(default_factory=dict, name="class_shares")
    baseline: StoredBaselineWeight | None = msgspec.field(default=None, name="gate_baseline")

    def __post_init__(self) -> None:
        if unknown_classes := {rule.decision for rule in self.rules}.difference(self.classes):
            raise InvalidDocumentError(f"the `decision` {min(unknown_classes)!r} of a rule is not in `classes`")


@dataclass(frozen=True)
class SavedRules:
    """The rules of a result, with the description of their training table."""

    table: SavedTable
    attributes: list[str]  # The columns that occur in a condition.
    classes: list[str]  # In descending order of frequency.
    default_class_fraction: float | None  # The fraction of training rows in `classes[0]`; None in format 1.
    rules: list[Rule]
    is_ordered: bool  # True: the first matching rule applies. False: the matching rules vote.
    weight_column: str | None  # The column of --weight.


def read_rules(source: SavedResultSource) -> SavedRules:
    """Return the rules of the result in `source`."""
    return read_document(source, ("rules",), StoredRules, _build_saved_rules)


def _build_saved_rules(document: StoredRules) -> SavedRules:
    """Return the rules in `document`. Raise InvalidDocumentError if they do not match its table."""
    table = build_saved_table(document)
    if not table.decisions:
        raise InvalidDocumentError("`table.decisions` is empty")
    is_ordered = document.algorithm == ORDERED_ALGORITHM
    rules = [Rule(**msgspec.structs.asdict(rule)) for rule in document.rules]
    for rule in rules:
        for name, condition in rule.conditions.items():
            if name not in table.encodings:
                raise InvalidDocumentError(f"`encodings` lacks the column {name!r}")
            _validate_condition(condition, table.encodings[name], is_ordered)
    used_names = {name for rule in rules for name in rule.conditions}
    column_names = dict.fromkeys([*table.candidates, *table.encodings])
    return SavedRules(
        table=table,
        attributes=[name for name in column_names if name in used_names],
        classes=document.classes,
        default_class_fraction=document.class_fractions.get(document.classes[0]),
        rules=rules,
        is_ordered=is_ordered,
        weight_column=None if document.baseline is None else document.baseline.weight,
    )


def _validate_condition(condition: Condition, encoding: Encoding, is_ordered: bool) -> None:
    """Raise InvalidDocumentError unless `condition` suits `encoding`. Negations and ranges require `is_ordered`."""
    if not isinstance(condition, dict):
        _validate_intervals(condition if isinstance(condition, list) else [condition], encoding)
        return
    is_negation = condition.keys() == {NEGATION_KEY} and isinstance(condition[NEGATION_KEY], list)
    has_only_bounds = all(key in COMPARISON_OPERATORS and isinstance(value, float) for key, value in condition.items())
    is_range = bool(condition) and has_only_bounds and encoding.kind != "nominal"
    if not (is_ordered and (is_negation or is_range)):
        raise InvalidDocumentError(f"`conditions` has an invalid negation or range for column {encoding.name!r}")
    if is_negation:
        _validate_intervals(condition[NEGATION_KEY], encoding)


def _validate_intervals(labels: list[Label], encoding: Encoding) -> None:
    """Raise InvalidDocumentError if `encoding` is binned and one of `labels` is not an interval between its cuts."""
    if encoding.cuts is None:
        return
    for label in labels:
        if label is None or label == WILDCARD:
            continue
        try:
            encoding.parse_interval(label)
        except ValueError:
            raise InvalidDocumentError(f"{label!r} in `conditions` is not an interval of {encoding.name!r}") from None
