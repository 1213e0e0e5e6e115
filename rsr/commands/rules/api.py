"""`rsr.rules`."""

from dataclasses import replace
from typing import Any, Unpack

from rsr.base import deadline
from rsr.base.documentation import expand_options
from rsr.base.errors import UsageError
from rsr.base.options import ColumnSelector, MethodParameters, ReadOptions, format_flag
from rsr.base.stopwatch import Stopwatch
from rsr.base.table import Encoding
from rsr.commands.reduce.execution import build_reduction
from rsr.commands.rules.export import save_rules, validate_rules_path
from rsr.commands.rules.options import RULES_COMMAND, RulesKeywords
from rsr.commands.rules.result import Rules
from rsr.drift.baseline_builder import build_baseline
from rsr.evaluation.class_metrics import compute_class_fractions
from rsr.evaluation.leakage import format_leakage_notes
from rsr.induction.compact.cross_validation import MIN_VALIDATION_ROWS, RuleLimits
from rsr.induction.compact.learning import CompactRules, learn_compact_rules
from rsr.induction.exact import lem2, reduct_rules, uncertain_rules
from rsr.induction.exact.decoding import decode_rules
from rsr.induction.rules import ORDERED_ALGORITHM, Rule
from rsr.io.atomic import PathLike, validate_not_an_input
from rsr.pipeline.backend import LOCAL_BACKEND
from rsr.pipeline.loading import get_input_path, load_dataset, parse_options
from rsr.pipeline.notes import collect_table_notes, format_binned_decision_notes
from rsr.pipeline.search import search_reduct
from rsr.preprocessing.dataset import Dataset
from rsr.rendering.result import TableSummary
from rsr.roughsets import measures
from rsr.roughsets.engine.uncertainty import DEFAULT_ALPHA_N, DEFAULT_ALPHA_P, UncertainTable
from rsr.roughsets.methods import DEFAULT_METHOD, Method, get_method, is_missing_wildcard
from rsr.roughsets.search.greedy import rank_attributes
from rsr.serialization.table import build_saved_reading

_DEFAULT_MAX_RULES = 60
# The other algorithms use a reduct, and accept the parameters of its method.
_PARAMETERS_BY_ALGORITHM = {ORDERED_ALGORITHM: {"weight", "group", "seed", "time_limit"}, "lem2": {"time_limit"}}
_REDUCT_PARAMETERS = {"require", "cost", "epsilon"}
_SUPERVISED_BINNINGS = ("mdl", "discernibility")


@expand_options(RULES_COMMAND)
def rules(
    table: Any,
    decision: ColumnSelector | None = None,
    algorithm: str | None = None,
    *,
    max_rules: int | None = None,
    min_support: int | None = None,
    method: str | None = None,
    output: PathLike | None = None,
    **options: Unpack[RulesKeywords],
) -> Rules:
    """Learn if-then rules: by default, a short ordered list that generalizes to new rows.

    >>> table = {"calls": [0, 1, 2, 3, 4, 5, 6], "left": ["no"] * 4 + ["yes"] * 3}
    >>> [(rule.conditions, rule.decision) for rule in rules(table, keep_ids=True).rules]
    [({'calls': {'>=': 4.0}}, 'yes'), ({}, 'no')]

    Returns:
        The `rules`, each with its support, confidence and lift; and for compact, their score on `held_out` rows.
    """
    stopwatch = Stopwatch()
    read_options, parameters = parse_options(table, decision, options)
    algorithm = algorithm or _infer_algorithm(method, read_options, parameters)
    _validate_options(algorithm, method, read_options, parameters)
    reduct_method = _resolve_reduct_method(algorithm, method, read_options, parameters)
    limits = _build_limits(algorithm, max_rules, min_support)
    if output is not None:
        validate_rules_path(output, algorithm)
        validate_not_an_input(output, [get_input_path(table), parameters.cost])
    with deadline.enforce_time_limit(parameters.time_limit):
        with stopwatch.time_stage("load"):
            dataset = load_dataset(table, read_options, parameters)
        if algorithm == ORDERED_ALGORITHM:
            result = _run_compact_algorithm(dataset, limits, parameters.seed or 0, stopwatch)
        else:
            result = _run_exact_algorithm(dataset, algorithm, reduct_method, parameters, stopwatch)
    with stopwatch.time_stage("baseline"):
        baseline = build_baseline(dataset, result.attributes)
    result = replace(result, gate_baseline=baseline, timings=stopwatch.get_timings())
    if output is not None:
        result = replace(result, notes=[*result.notes, *save_rules(result, dataset, output)])
    return result


def _infer_algorithm(method_name: str | None, read_options: ReadOptions, parameters: MethodParameters) -> str:
    """Return "reduct" if an option applies only to reducts, else the default algorithm."""
    has_reduct_parameter = not _REDUCT_PARAMETERS.isdisjoint(parameters.get_specified())
    if method_name is not None or has_reduct_parameter or read_options.binning in _SUPERVISED_BINNINGS:
        return "reduct"
    return ORDERED_ALGORITHM


def _validate_options(
    algorithm: str, method_name: str | None, read_options: ReadOptions, parameters: MethodParameters
) -> None:
    """Raise UsageError if an option does not apply to `algorithm`."""
    if read_options.no_decision:
        raise UsageError("rules requires a decision column; drop --no-decision.")
    if is_missing_wildcard(read_options.missing):
        raise UsageError("rules requires a partition of the rows; drop --missing any.")
    if method_name is not None and algorithm != "reduct":
        raise UsageError(f"--method {method_name} requires --algorithm reduct; got --algorithm {algorithm}.")
    if algorithm == ORDERED_ALGORITHM and read_options.binning in _SUPERVISED_BINNINGS:
        raise UsageError(f"--algorithm {algorithm} learns its own cuts; drop --binning {read_options.binning}.")
    if algorithm in _PARAMETERS_BY_ALGORITHM:
        if unsupported_names := parameters.get_specified().keys() - _PARAMETERS_BY_ALGORITHM[algorithm]:
            flag = format_flag(min(unsupported_names))
            raise UsageError(f"--algorithm {algorithm} does not support {flag}; drop {flag}.")
    elif parameters.group is not None:
        raise UsageError(f"--group requires --algorithm {ORDERED_ALGORITHM}; got --algorithm {algorithm}.")


def _resolve_reduct_method(
    algorithm: str, method_name: str | None, read_options: ReadOptions, parameters: MethodParameters
) -> Method | None:
    """Return the validated method that finds the reduct for `algorithm`, or None if it uses no reduct."""
    if algorithm in _PARAMETERS_BY_ALGORITHM:
        return None
    method = get_method("uncertain" if algorithm == "uncertain" else method_name or DEFAULT_METHOD)
    if parameters.weight is not None and method.name != "uncertain":
        raise UsageError(
            f"--weight requires --algorithm {ORDERED_ALGORITHM} or uncertain; got --algorithm {algorithm}."
        )
    if method.relation != "partition":
        raise UsageError(f"rules requires bins, which --method {method.name} does not use; choose another method.")
    method.validate_options(read_options, parameters)
    return method


def _build_limits(algorithm: str, max_rules: int | None, min_support: int | None) -> RuleLimits:
    """Return the limits with their defaults. Raise UsageError if one is set and `algorithm` does not support it."""
    for flag, value in (("--max-rules", max_rules), ("--min-support", min_support)):
        if value is not None and algorithm != ORDERED_ALGORITHM:
            raise UsageError(f"{flag} requires --algorithm {ORDERED_ALGORITHM}; got --algorithm {algorithm}.")
    return RuleLimits(max_rules or _DEFAULT_MAX_RULES, min_support or 1)


def _run_compact_algorithm(dataset: Dataset, limits: RuleLimits, seed: int, stopwatch: Stopwatch) -> Rules:
    """Return the ordered rule list of `dataset`, with its held-out score."""
    with stopwatch.time_stage("rules"):
        learned = learn_compact_rules(dataset, limits, seed)
    notes = [*learned.notes, *format_binned_decision_notes(dataset), *_format_rule_list_notes(learned, limits)]
    result = _build_result(dataset, ORDERED_ALGORITHM, learned.rules, learned.encodings, notes)
    return replace(result, held_out=learned.held_out)


def _format_rule_list_notes(learned: CompactRules, limits: RuleLimits) -> list[str]:
    """Return a note if the `learned` list is trivial, has no held-out score, or suggests target leakage."""
    used_names = {name for rule in learned.rules for name in rule.conditions}
    is_exact = all(rule.certain for rule in learned.rules)
    if is_exact and not used_names:
        return ["Every row has the same decision, so no attribute is needed."]
    if learned.held_out is None:
        return [f"Cross-validation requires at least {MIN_VALIDATION_ROWS} rows, so these rules may not generalize."]
    if not used_names and limits == RuleLimits(_DEFAULT_MAX_RULES, 1):
        return ["No rule generalizes to held-out rows. --algorithm reduct describes this table exactly."]
    return format_leakage_notes(used_names, len(learned.encodings)) if is_exact else []


def _run_exact_algorithm(
    dataset: Dataset, algorithm: str, method: Method | None, parameters: MethodParameters, stopwatch: Stopwatch
) -> Rules:
    """Return the voting rules of `dataset`: from the reduct that `method` finds, or from LEM2 if it is None."""
    with stopwatch.time_stage("load"):
        encoded = LOCAL_BACKEND.encode_dataset(dataset)
    table = encoded.table
    notes = collect_table_notes(encoded)
    if method is None:
        encoded_rules = lem2.induce_rules(table)
    else:
        # The search for a minimum reduct runs until its deadline, so half of the time is reserved for the rules.
        search_time_limit = None
        if parameters.time_limit and "time_limit" in method.parameters:
            search_time_limit = parameters.time_limit / 2
        with stopwatch.time_stage("reduce"), deadline.enforce_time_limit(search_time_limit):
            solution = search_reduct(encoded, method, parameters)
            reduction = build_reduction(LOCAL_BACKEND, encoded, method, parameters, solution)
        notes += reduction.notes
        reduct = solution.attributes
        if algorithm == "uncertain":
            alpha_p = DEFAULT_ALPHA_P if parameters.alpha_p is None else parameters.alpha_p
            alpha_n = DEFAULT_ALPHA_N if parameters.alpha_n is None else parameters.alpha_n
            encoded_rules = uncertain_rules.induce_rules(UncertainTable(table, alpha_p, alpha_n), reduct)
        else:
            criterion = encoded.problem.build_region_criterion().replace_measure(measures.compute_conditional_entropy)
            # An approximate reduct or --cost means that the user wants no rule on an attribute outside the reduct.
            allow_extra = reduction.dependency == reduction.full_dependency and parameters.cost is None
            extra_attributes = tuple(sorted(set(encoded.problem.attributes) - set(reduct))) if allow_extra else ()
            encoded_rules = reduct_rules.induce_rules(table, rank_attributes(criterion, reduct), extra_attributes)
    with stopwatch.time_stage("rules"):
        decoded_rules = decode_rules(table, encoded_rules)
    encodings = [attribute.encoding for attribute in table.attributes]
    return _build_result(dataset, algorithm, decoded_rules, encodings, notes)


def _build_result(
    dataset: Dataset, algorithm: str, decoded_rules: list[Rule], candidate_encodings: list[Encoding], notes: list[str]
) -> Rules:
    """Return the result for `decoded_rules`, without a held-out score, a baseline or timings."""
    assert dataset.encoded_decision is not None
    decision, classes = dataset.encoded_decision
    weights = dataset.weights if algorithm == ORDERED_ALGORITHM else None
    class_fractions = compute_class_fractions(classes, [str(label) for label in decision.labels], weights)
    summary = TableSummary.create_from_encodings(
        dataset.raw.row_count,
        attributes=dataset.names,
        decision=dataset.decision_names,
        ignored=list(dataset.excluded_columns),
        encodings=[*candidate_encodings, *dataset.decision_encodings],
        missing=dataset.options.missing,
    )
    used_names = {name for rule in decoded_rules for name in rule.conditions}
    used_encodings = [encoding for encoding in candidate_encodings if encoding.name in used_names]
    used_encodings += dataset.decision_encodings
    return Rules(
        table=summary,
        algorithm=algorithm,
        attributes=[name for name in dataset.names if name in used_names],
        classes=list(class_fractions),
        class_shares=class_fractions,
        rules=decoded_rules,
        encodings=used_encodings,
        reading=build_saved_reading(dataset, used_encodings),
        notes=notes,
        timings={},
    )
