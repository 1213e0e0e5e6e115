"""The default rule list: its metrics against an independent count, recovery of known rules, and its held-out score."""

import operator
import random
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PUBLIC_DATA, SAMPLES, build_frame, generate_tables, needs_public_data, run_cli, run_cli_json

import rsr
from rsr.base import deadline
from rsr.induction.compact import learning
from rsr.induction.compact.cross_validation import RuleLimits, RuleSample, _RuleListLearner

OPERATORS_BY_SYMBOL = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def satisfies_condition(cell, condition):
    """Return whether `cell` satisfies `condition`: a label, a list of labels, a negation or a dict of bounds."""
    if isinstance(condition, dict) and "not" in condition:
        return cell not in condition["not"]
    if isinstance(condition, dict):
        return cell is not None and all(OPERATORS_BY_SYMBOL[symbol](cell, cut) for symbol, cut in condition.items())
    return cell in condition if isinstance(condition, list) else cell == condition


def convert_to_row_dicts(table):
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]


def find_first_matching_rule(rules, row):
    """Return the index of the first of `rules` whose conditions `row` satisfies."""
    is_match = [
        all(satisfies_condition(row[name], condition) for name, condition in rule.conditions.items()) for rule in rules
    ]
    return is_match.index(True)


def assert_metrics_match_recount(result, table, weight_column=None):
    """Assert that the rule metrics and predictions of `result` equal a row-by-row evaluation on `table`."""
    rows = convert_to_row_dicts(table)
    rule_indices = [find_first_matching_rule(result.rules, row) for row in rows]

    def sum_weights(subset):
        return sum(row[weight_column] if weight_column else 1 for row in subset)

    def compute_class_fraction(subset, label):
        return sum_weights(row for row in subset if str(row["d"]) == label) / sum_weights(subset)

    for rule_index, rule in enumerate(result.rules):
        covered_rows = [row for row, index in zip(rows, rule_indices, strict=True) if index == rule_index]
        assert rule.rows == len(covered_rows)
        assert rule.support == [str(row["d"]) for row in covered_rows].count(rule.decision)
        class_fractions = {label: compute_class_fraction(covered_rows, label) for label in result.classes}
        assert rule.confidence == pytest.approx(class_fractions[rule.decision])
        assert rule.confidence == pytest.approx(max(class_fractions.values()))
        assert rule.lift == pytest.approx(rule.confidence / compute_class_fraction(rows, rule.decision))
        assert rule.certain == (rule.support == rule.rows)
    prediction = rsr.predict(result, table)
    assert prediction.deciding_rules == [index + 1 for index in rule_indices]
    assert prediction.predictions == [result.rules[index].decision for index in rule_indices]
    assert prediction.probabilities == [result.rules[index].confidence for index in rule_indices]


def generate_customers(row_count, seed=0, noise=0.1):
    """Return a churn table with a fraction `noise` of inverted decisions.

    The true rule is: `calls` >= 4, or `months` < 20 on a monthly or trial plan.
    """
    rng = random.Random(seed)
    table = {"calls": [], "months": [], "plan": [], "fee": [], "region": [], "d": []}
    for _ in range(row_count):
        calls = min(rng.randrange(7), rng.randrange(7))
        months = round(rng.uniform(0, 60), 2)
        plan = rng.choice(["monthly", "trial", "yearly", "family", "business"])
        satisfies_rule = calls >= 4 or (plan in ("monthly", "trial") and months < 20)
        has_churned = satisfies_rule != (rng.random() < noise)
        fee = rng.choice([None, round(rng.gauss(50, 20), 2)])
        region = rng.choice([None, "north", "south", "east"])
        cells = (calls, months, plan, fee, region, "yes" if has_churned else "no")
        for column, cell in zip(table.values(), cells, strict=True):
            column.append(cell)
    return table


@settings(max_examples=40)
@given(
    generate_tables(4, 45, cells=st.sampled_from([-2, 0, 0.5, 1, 3.25, 70, None])), st.integers(1, 4), st.integers(1, 6)
)
def test_metrics_match_recount_and_limits_hold(rows, min_support, max_rules):
    table = build_frame(rows)
    table["a0"] = [None if cell is None else f"label {cell}" for cell in table["a0"]]
    result = rsr.rules(table, "d", keep_ids=True, min_support=min_support, max_rules=max_rules)
    assert_metrics_match_recount(result, table)
    assert len(result.rules) <= max_rules
    assert len(result.rules) == 1 or min(rule.support for rule in result.rules) >= min_support


def test_recovers_true_rules_with_round_cuts():
    table = generate_customers(3000)
    result = rsr.rules(table)
    assert_metrics_match_recount(result, table)
    assert [rule.decision for rule in result.rules] == ["yes", "yes", "no"]
    for expected_conditions in ({"calls": {">=": 4}}, {"months": {"<": 20}, "plan": ["monthly", "trial"]}):
        assert expected_conditions in [rule.conditions for rule in result.rules]
    assert result.held_out.accuracy == pytest.approx(0.9, abs=0.02)


def test_long_table_is_fitted_on_sample_and_counted_in_full(monkeypatch):
    monkeypatch.setattr(learning, "_MAX_SAMPLE_ROWS", 600)
    table = generate_customers(2000)
    result = rsr.rules(table, min_support=100)
    assert_metrics_match_recount(result, table)
    assert (result.held_out.rows, len(result.rules)) == (600, 3)


def test_loans_yield_short_exact_list_on_relevant_columns():
    result = rsr.rules(SAMPLES / "loans.csv")
    assert all(rule.certain for rule in result.rules)
    assert len(result.rules) <= 8
    assert result.attributes == ["income", "history", "employment", "collateral"]
    assert rsr.predict(result, SAMPLES / "loans-new.csv").accuracy >= 0.95


@needs_public_data
def test_mushroom_yields_short_exact_list():
    rules = rsr.rules(PUBLIC_DATA / "tables/mushroom.arff.gz").rules
    assert all(rule.certain for rule in rules)
    assert len(rules) <= 6


def test_held_out_accuracy_on_noise_is_at_chance():
    gains_over_chance = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        table = {f"x{index}": rng.random(200) for index in range(20)} | {"d": rng.integers(0, 2, 200)}
        result = rsr.rules(table, "d")
        gains_over_chance.append(result.held_out.accuracy - 0.5)
        assert len(result.rules) <= 4
    assert np.mean(gains_over_chance) < 0.04


@pytest.mark.parametrize("fold", range(4))
def test_held_out_classes_do_not_affect_rules_of_their_fold(fold):
    table = rsr.read_table(generate_customers(300, noise=0.2)).unbinned
    original, corrupted = (
        _RuleListLearner(RuleSample(table, np.ones(300), None), RuleLimits(60, 1), 0) for _ in range(2)
    )
    corrupted._classes[corrupted._row_folds == fold] ^= 1
    assert corrupted.fit_rule_list(fold).premises == original.fit_rule_list(fold).premises
    assert corrupted.fit_rule_list().premises != original.fit_rule_list().premises


def test_groups_are_not_split_across_folds():
    rng = random.Random(0)
    patients = [(f"p{number}", rng.random(), rng.choice("ab")) for number in range(24)]
    visits = [(name, height, rng.random(), label) for name, height, label in patients for _ in range(15)]
    table = dict(zip(["patient", "height", "pulse", "d"], map(list, zip(*visits, strict=True)), strict=True))
    assert rsr.rules(table, ignore="patient").held_out.accuracy > 0.9
    assert rsr.rules(table, group="patient").held_out.accuracy < 0.7
    with pytest.raises(rsr.InputError, match="at least 3"):
        rsr.rules(table | {"patient": ["p", "q"] * 180}, group="patient")


def test_weights_affect_decisions_and_metrics():
    table = generate_customers(600, noise=0.3)
    table["w"] = [9.5 if label == "yes" else 1 for label in table["d"]]
    result = rsr.rules(table, "d", weight="w")
    assert_metrics_match_recount(result, table, "w")
    assert result.classes == ["yes", "no"]


def test_frequency_table_yields_rules_of_expanded_rows():
    rows = convert_to_row_dicts(generate_customers(2000, noise=0.2))
    counts = Counter((row["calls"], row["plan"], row["d"]) for row in rows)
    table = dict(zip(["calls", "plan", "d"], zip(*counts, strict=True), strict=True)) | {"n": list(counts.values())}
    first_rule = rsr.rules(table, "d", weight="n").rules[0]
    assert first_rule.conditions == {"calls": {">=": 4}}
    assert first_rule.support == sum(row["calls"] >= 4 and row["d"] == "yes" for row in rows)


def test_weights_of_continuous_rows_are_not_frequencies():
    rng = np.random.default_rng(0)
    table = {"x": rng.random(60), "w": rng.integers(20, 50, 60), "d": rng.integers(0, 2, 60)}
    assert rsr.rules(table, "d", weight="w").held_out.rows == 60


def test_rare_class_gets_rule():
    rng = np.random.default_rng(0)
    x, y, z = rng.random((3, 4000))
    common_labels = np.where(x + y + rng.normal(0, 0.3, 4000) > 1, "high", "low")
    result = rsr.rules({"x": x, "y": y, "z": z, "d": np.where(z > 0.99, "rare", common_labels)}, max_rules=6)
    assert [rule.conditions for rule in result.rules if rule.decision == "rare"] == [{"z": {">=": 0.99}}]


def test_output_reports_elevated_rate_of_minority_class(write):
    rng = random.Random(0)
    amounts = [rng.randrange(1000) for _ in range(3000)]
    lines = [f"{amount},{'fraud' if rng.random() < (0.3 if amount >= 900 else 0.005) else 'ok'}" for amount in amounts]
    stdout = run_cli("rules", write("amount,d\n" + "\n".join(lines))).stdout
    assert re.search(r"amount >=? 900 +ok .*\n +but [23]\d.\d% are 'fraud', \d.\d times", stdout)
    assert "not significantly more accurate" in stdout


def test_date_cut_is_rounded_to_start_of_month():
    days = [f"2024-{month:02}-{day:02}" for month in range(1, 13) for day in (3, 10, 20)]
    result = rsr.rules({"when": days, "d": ["early"] * 12 + ["late"] * 24})
    assert " 2024-05-01<" in result._repr_html_()
    assert rsr.predict(result, {"when": ["2024-04-30", "2024-05-01"]}).predictions == ["early", "late"]


def test_explicit_bins_restrict_cuts():
    result = rsr.rules(generate_customers(500), bins=3, only="months,plan")
    cuts = {cut for rule in result.rules for cut in rule.conditions.get("months", {}).values()}
    assert cuts
    assert len(result.table.bins["months"]) == 2
    assert cuts <= set(result.table.bins["months"])


def test_conditions_are_not_wrapped_across_lines(write):
    name = "the kind of plan that the customer chose when signing the contract"
    table = generate_customers(800, noise=0)
    text = "\n".join(f"{row['calls']},{row['months']},{row['plan']},{row['d']}" for row in convert_to_row_dicts(table))
    lines = run_cli(
        "rules", write(f"calls to the support line,months as a customer,{name},d\n{text}")
    ).stdout.splitlines()
    for condition in (f"{name} in {{monthly, trial}}", "calls to the support line >= 4", "months as a customer < 20"):
        assert any(condition in line for line in lines)


def test_report_escapes_html_in_labels(write, tmp_path):
    table = write("<b>kind</b>,d\n" + "<script>x</script>,<i>\nplain,$y$\n" * 15)
    assert run_cli("rules", table, "--report", tmp_path / "r.html").exit_code == 0
    html = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;kind" in html
    assert "100%" in html
    assert not any(tag in html for tag in ("<script", "<i>", "<b>kind"))


@pytest.mark.parametrize(
    "options",
    [
        ["--max-rules", "0"],
        ["--algorithm", "lem2", "--min-support", "3"],
        ["--algorithm", "reduct", "--group", "region"],
        ["--algorithm", "reduct", "--weight", "age"],
        ["--algorithm", "compact", "--epsilon", "0.1"],
        ["--algorithm", "compact", "--binning", "mdl"],
        ["--algorithm", "reduct", "-o", "rules.sql"],
    ],
)
def test_inapplicable_options_are_usage_errors(options):
    assert run_cli("rules", SAMPLES / "loans.csv", *options).exit_code == 2


def test_reduct_option_implies_reduct_algorithm():
    assert run_cli_json("rules", SAMPLES / "loans.csv", "-m", "entropy")["algorithm"] == "reduct"


@pytest.mark.parametrize("algorithm", ["compact", "lem2"])
def test_expired_time_limit_exits_with_status_4(algorithm, monkeypatch):
    monkeypatch.setattr(deadline, "GRACE_SECONDS", 0)
    assert run_cli("rules", SAMPLES / "churn.csv", "--algorithm", algorithm, "--time-limit", "0").exit_code == 4


def test_regrowing_an_exact_list_without_a_column_respects_max_rules():
    numbers = {"a": -2, "b": 0, "c": 0.5, "d": 1, "e": 3.25, "f": 70, "?": None}
    table = {
        "a0": [None if cell == "?" else f"label {numbers[cell]}" for cell in "ad?dcbafcdde?cddbce?edeeaacfcdd"],
        "a1": [numbers[cell] for cell in "abdfacb?caabc?c?bdceacacefc?aac"],
        "a2": [numbers[cell] for cell in "fffc?fdd?eede?bbfaddfcf?eeee?e?"],
        "a3": [numbers[cell] for cell in "b??bfb?aaebdadadce??babfbceffbd"],
        "d": [int(cell) for cell in "0000000010010111011000011110001"],
    }
    assert len(rsr.rules(table, "d", keep_ids=True, max_rules=5).rules) <= 5
