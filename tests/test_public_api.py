"""The parameters and result attributes of release 0.2.0 are frozen. Later releases may add to them."""

import inspect
from operator import attrgetter

import pytest
from support import EXAMPLES, SAMPLES

import rsr
import rsr.report
import rsr.sklearn

FILE_OPTIONS = "header delimiter encoding format sheet skip_rows sql_table sql_query dates decimal na"
READ_OPTIONS = f"{FILE_OPTIONS} no_decision only ignore keep_ids bins binning cuts nominal missing case_sensitive"
SEARCH_OPTIONS = "require cost time_limit seed epsilon"
ENUMERATION_OPTIONS = "require cost time_limit limit max_size row weight"
RELATION_OPTIONS = "radius scale lambda_nominal lambda_numeric"
UNCERTAINTY_OPTIONS = "weight certainty alpha_p alpha_n"
METHOD_OPTIONS = (
    f"{UNCERTAINTY_OPTIONS} {RELATION_OPTIONS} as_published gamma population generations patience crossover "
    "mutation threshold folds probes significance max_attributes"
)
BACKEND_OPTIONS = "backend scheduler workers"

# For each callable: its positional parameters in order, and its keyword-only parameters.
SIGNATURES = {
    "apply": ("result table output", f"binned {FILE_OPTIONS}"),
    "check": (
        "table decision method",
        "reduct result tolerance may_change min_dependency minimal weight "
        f"{READ_OPTIONS} {RELATION_OPTIONS} {BACKEND_OPTIONS}",
    ),
    "compare": ("table decision methods", f"cv output group {SEARCH_OPTIONS} {READ_OPTIONS} {METHOD_OPTIONS}"),
    "core": ("table decision method", f"weight {READ_OPTIONS} {RELATION_OPTIONS} {BACKEND_OPTIONS}"),
    "describe": ("table decision", f"attributes rows matrix weight {READ_OPTIONS} {RELATION_OPTIONS}"),
    "iter_reducts": ("table decision", f"{ENUMERATION_OPTIONS} {READ_OPTIONS}"),
    "predict": ("rules table", f"output {FILE_OPTIONS}"),
    "read_table": ("table decision", READ_OPTIONS),
    "reduce": (
        "table decision method",
        f"explain output {SEARCH_OPTIONS} {READ_OPTIONS} {METHOD_OPTIONS} {BACKEND_OPTIONS}",
    ),
    "reducts": ("table decision", f"count {ENUMERATION_OPTIONS} {READ_OPTIONS}"),
    "rules": (
        "table decision algorithm",
        f"max_rules min_support method output group {SEARCH_OPTIONS} {READ_OPTIONS} {UNCERTAINTY_OPTIONS}",
    ),
    "select": ("table decision k", f"require output seed weight group {READ_OPTIONS} {BACKEND_OPTIONS}"),
    "Tracker": ("state", ""),
    "Tracker.init": ("state table decision method", f"time_limit seed {READ_OPTIONS} {METHOD_OPTIONS}"),
    "Tracker.show": ("self", ""),
    "Tracker.add_rows": ("self table", FILE_OPTIONS),
    "Tracker.remove_rows": ("self table", FILE_OPTIONS),
    "Tracker.add_columns": ("self table", f"nominal cuts {FILE_OPTIONS}"),
    "Tracker.remove_columns": ("self columns", ""),
    "report.write_report": ("result target title", ""),
    "sklearn.ReductSelector": (
        "method",
        "bins binning nominal missing keep_ids epsilon require radius time_limit random_state options",
    ),
    "sklearn.ReductSelector.fit": ("self X y sample_weight", ""),
    "sklearn.PredictiveSelector": ("k", "require nominal missing keep_ids random_state options"),
    "sklearn.PredictiveSelector.fit": ("self X y sample_weight groups", ""),
}

COMMON = "notes timings to_dict to_json to_frame"
REDUCTION_ATTRIBUTES = (
    f"{COMMON} table method core reduct dependency full_dependency chance_dependency preserves is_reduct "
    "minimum lower_bound significance parameters encodings reading details steps stopped witnesses witness_cells "
    "substitutes proof no_proof gate_baseline"
)
# Each record is identified by its attribute path from a result, because its class name is not public.
ATTRIBUTES = {
    "apply": f"{COMMON} table output binned",
    "check": (
        f"{COMMON} table ok checks small_batch tolerance reduct keeps_dependency dependency full_dependency "
        "min_dependency redundant conflicts separated_by"
    ),
    "check.checks": "check subject then now limit verdict",
    "compare": (
        f"{COMMON} table core full_dependency lower_bound minimum_proven results folds metric full_accuracy "
        "full_accuracy_spread majority_accuracy"
    ),
    "compare.results": (
        "method reduct dependency is_reduct seconds preserves above_minimum error accuracy accuracy_spread "
        "beats_guessing folds stability"
    ),
    "compare.results.folds": "reduct dependency is_reduct seconds accuracy full_accuracy majority_accuracy",
    "compare_tables": f"{COMMON} tables",
    "core": f"{COMMON} table core dependency full_dependency significance",
    "describe": f"{COMMON} table columns attributes dependency accuracy classes conflicts matrix",
    "describe.classes": "size lower upper boundary accuracy belief plausibility lower_rows upper_rows",
    "describe.columns": "name role kind distinct missing bins reason",
    "describe.matrix": "rows attributes",
    "iter_reducts": "__iter__ summary",
    "predict": (
        f"{COMMON} table predictions probabilities deciding_rules coverage unmatched default accuracy "
        "matched_accuracy majority_accuracy recall precision confusion"
    ),
    "reduce": REDUCTION_ATTRIBUTES,
    "reduce.encodings": (
        "name kind cuts verbatim fold_case missing_words day_first fill decimal_comma unit continuous exact_numbers "
        "program_gaps"
    ),
    "reduce.steps": "action attribute dependency gain score",
    "reduce.table": "rows attributes decision decisions ignored bins missing",
    "reducts": f"{COMMON} table count complete timed_out max_size required row sizes frequency reducts costs",
    "rules": f"{COMMON} table algorithm attributes classes class_shares rules held_out encodings reading gate_baseline",
    "rules.held_out": "rows accuracy accuracy_error majority_accuracy recall precision",
    "rules.rules": "conditions decision support confidence certain lift rows shares minority",
    "select": (
        f"{COMMON} table selected ranking metric score score_error full_score baseline guess balanced curve importance "
        "stand_ins pairs leaks rows_used rows_held_out parameters encodings reading gate_baseline"
    ),
    "select.balanced": "score full_score baseline",
    "select.curve": "size attribute score gain balanced_score",
    "tracker": "state result",
    "tracker.result": f"{REDUCTION_ATTRIBUTES} before changed came went conflicts caused_by full_pass repeated",
    "tracker.result.before": "rows dependency core reduct",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature_keeps_released_parameters(name):
    expected_positional, expected_keywords = (names.split() for names in SIGNATURES[name])
    parameters = inspect.signature(attrgetter(name)(rsr)).parameters
    positional = [key for key, parameter in parameters.items() if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
    assert positional[: len(expected_positional)] == expected_positional
    assert set(expected_keywords) - parameters.keys() == set()


def test_released_exceptions_keep_their_base_classes():
    for error_type in (rsr.InputError, rsr.UsageError, rsr.TimeLimitError):
        assert issubclass(error_type, rsr.RsrError)
    assert issubclass(rsr.RsrError, ValueError)
    assert issubclass(rsr.sklearn.ChanceWarning, UserWarning)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    table = {"a": list("pqrs") * 25, "b": list("uvwxy") * 20, "y": ["yes", "no", "no", "no"] * 25}
    reduction, rules = rsr.reduce(table, explain=True), rsr.rules(table)
    tracker = rsr.Tracker.init(directory / "state.rsr", table)
    tracker.add_rows(table)
    return {
        "apply": rsr.apply(reduction, table, directory / "output.csv"),
        "check": rsr.check(table, result=reduction),
        "compare": rsr.compare(table, methods="minimum", cv=2),
        "compare_tables": rsr.compare([EXAMPLES / "car.csv", SAMPLES / "faults.arff"], methods="minimum"),
        "core": rsr.core(table),
        "describe": rsr.describe(table, matrix=True),
        "iter_reducts": rsr.iter_reducts(table),
        "predict": rsr.predict(rules, table),
        "reduce": reduction,
        "reducts": rsr.reducts(table),
        "rules": rules,
        "select": rsr.select(table),
        "tracker": tracker,
    }


@pytest.mark.parametrize("path", ATTRIBUTES)
def test_result_keeps_released_attributes(results, path):
    result_name, *attribute_names = path.split(".")
    record = results[result_name]
    for name in attribute_names:
        record = getattr(record, name)
        if isinstance(record, list | dict):
            record = next(iter(record.values() if isinstance(record, dict) else record))
    assert [name for name in ATTRIBUTES[path].split() if not hasattr(record, name)] == []
