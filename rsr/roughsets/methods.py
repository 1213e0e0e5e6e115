"""The registry of methods. Each is implemented by `find_reduct` in the module of the same name under `reducers/`."""

from dataclasses import dataclass
from typing import Any, Literal

from rsr.base.errors import UsageError
from rsr.base.options import MethodParameters, ReadOptions, format_flag

# When two rows are indiscernible: if equal; equal except for missing cells; within a radius; or to a degree.
Relation = Literal["partition", "tolerance", "neighbourhood", "fuzzy"]
REGION_NAMES: dict[Relation, str] = {  # The name of the positive region in results.
    "partition": "positive-region",
    "tolerance": "tolerance-positive-region",
    "neighbourhood": "neighbourhood-positive-region",
    "fuzzy": "fuzzy-positive-region",
}
NEIGHBOURHOOD_PARAMETERS = ("radius", "scale", "lambda_nominal", "lambda_numeric")
# Every method accepts these. A method also lists `time_limit` if it can stop early with its best result so far.
_COMMON_PARAMETERS = ("weight", "time_limit")


def is_missing_wildcard(missing: str) -> bool:
    """Return whether a missing cell matches any value under the `--missing` policy `missing`."""
    return missing == "any"


def resolve_relation(relation: Relation, missing: str) -> Relation:
    """Return the effective relation for a method's `relation` under the policy `missing`. Nothing else decides this."""
    return "tolerance" if relation == "partition" and is_missing_wildcard(missing) else relation


def is_binned_relation(relation: Relation) -> bool:
    """Return whether `relation` compares numbers by bin instead of by value."""
    return relation in ("partition", "tolerance")


@dataclass(frozen=True)
class Method:
    name: str
    parameters: tuple[str, ...] = ()
    relation: Relation = "partition"
    needs_decision: bool = False
    needs_partition: bool = True  # Or is incompatible with `--missing any` for another reason.
    is_distributable: bool = False
    is_trackable: bool = True
    samples_rows: bool = False  # It permutes or splits individual rows, so frequency weights are expanded first.
    preserves_distinct_rows: bool = False  # Its goal is to discern all distinct rows, regardless of the decision.
    # The function in `measures` by which `track` repairs the reduct. None: the number of conflicting pairs.
    repair_measure_name: str | None = "compute_conditional_entropy"

    def get_incompatibility_reason(self, options: ReadOptions) -> str | None:
        """Return why this method cannot run on a table read with `options`, or None if it can."""
        if options.no_decision and self.needs_decision:
            return "it does not support --no-decision"
        if is_missing_wildcard(options.missing) and self.needs_partition:
            return "it does not support --missing any"
        return None

    def filter_parameters(self, parameters: MethodParameters) -> dict[str, Any]:
        """Return the explicitly set `parameters` that this method accepts."""
        return {name: value for name, value in parameters.get_specified().items() if self.has_parameter(name)}

    def has_parameter(self, name: str) -> bool:
        return name in self.parameters or name in _COMMON_PARAMETERS

    def validate_options(self, options: ReadOptions, parameters: MethodParameters) -> None:
        """Raise UsageError if this method does not support `options` or one of `parameters`."""
        if reason := self.get_incompatibility_reason(options):
            names = ", ".join(name for name, other in METHODS.items() if not other.get_incompatibility_reason(options))
            raise UsageError(f"The method {self.name} cannot be used: {reason}.\nUse one of: {names}.")
        if unsupported := [name for name in parameters.get_specified() if not self.has_parameter(name)]:
            name = unsupported[0]
            names = ", ".join(other.name for other in METHODS.values() if name in other.parameters)
            raise UsageError(
                f"The method {self.name} has no use for {format_flag(name)}.\nRemove it, or use one of: {names}."
            )


METHODS = {
    method.name: method
    for method in (
        Method(
            "minimum",
            ("require", "cost", "epsilon", "time_limit", "seed"),
            needs_partition=False,
            is_distributable=True,
        ),
        Method(
            "positive-region",
            ("epsilon",),
            needs_partition=False,
            is_distributable=True,
            repair_measure_name="count_boundary_rows",
        ),
        Method("backward", ("epsilon",), needs_partition=False, is_distributable=True),
        Method("entropy", ("epsilon",), is_distributable=True),
        Method("discernibility", ("epsilon",), is_distributable=True, repair_measure_name=None),
        Method("granularity", ("as_published",)),
        Method("evidence", ("as_published", "gamma")),
        Method("information", preserves_distinct_rows=True, repair_measure_name=None),
        Method("uncertain", ("certainty", "alpha_p", "alpha_n"), needs_decision=True, is_trackable=False),
        Method(
            "genetic",
            ("population", "generations", "patience", "crossover", "mutation", "time_limit", "seed"),
            needs_partition=False,
        ),
        Method("threshold", ("threshold", "folds"), needs_decision=True, is_trackable=False, samples_rows=True),
        Method("daar", ("probes", "significance", "seed"), needs_decision=True, is_trackable=False, samples_rows=True),
        Method("bireduct", ("epsilon", "max_attributes"), needs_decision=True, is_trackable=False),
        Method("neighbourhood", ("epsilon", *NEIGHBOURHOOD_PARAMETERS), "neighbourhood", needs_partition=False),
        Method("fuzzy", ("epsilon",), "fuzzy", is_trackable=False),
    )
}
DEFAULT_METHOD = "minimum"


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"There is no method {name!r}.\nUse one of: {', '.join(METHODS)}.")
    return METHODS[name]


def select_relation(method_name: str | None, options: ReadOptions, parameters: MethodParameters) -> Relation:
    """Return the relation for a command without a search: that of `method_name`, or the one `parameters` imply."""
    parameter_names = parameters.get_specified().keys() - {"weight"}
    if unsupported := parameter_names - set(NEIGHBOURHOOD_PARAMETERS):
        raise UsageError(
            f"{format_flag(min(unsupported))} configures a search, but this command runs none.\nRemove it."
        )
    method = get_method(method_name or ("neighbourhood" if parameter_names else DEFAULT_METHOD))
    method.validate_options(options, parameters)
    return method.relation
