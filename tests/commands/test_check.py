"""`check --result` fails on a corrupted batch and passes a valid one."""

import json
from functools import cache

import numpy as np
import pytest
from support import ROOT, SAMPLES, run_cli, run_cli_json

import rsr

LOANS = SAMPLES / "loans.csv"
NEW_LOANS = SAMPLES / "loans-new.csv"
COMMANDS = ["reduce", "select", "rules"]


def generate_sales(row_count, seed, season=None):
    """Return noisy sales for a `season` in [-1, 1]; by default for a whole year."""
    rng = np.random.default_rng(seed)
    season = rng.uniform(-1, 1, row_count) if season is None else season
    heat = 15 + 10 * season + rng.normal(0, 3, row_count)
    spend = rng.lognormal(3 + 0.3 * season, 0.8, row_count)
    channel = np.where(rng.random(row_count) < 0.4 + 0.2 * season, "web", "shop")
    log_odds = 0.25 * (heat - 15) + 1.5 * (np.log(spend) - 3) + 2 * (channel == "web") - 1.5
    sold = np.where(rng.logistic(size=row_count) < log_odds, "yes", "no")
    return {"heat": heat.round(1), "spend": spend.round(2), "channel": channel, "sold": sold}


@cache
def build_saved_result(command):
    return json.loads(getattr(rsr, command)(generate_sales(4000, 0)).to_json())


def list_failures(table, result, **options):
    """Return the (check, subject) of each failure, after asserting that failures come first and determine `ok`."""
    outcome = rsr.check(table, result=result, **options)
    failures = [(check.check, check.subject) for check in outcome.checks if check.verdict == "failed"]
    assert outcome.ok == (not failures)
    assert all(check.verdict == "failed" for check in outcome.checks[: len(failures)])
    return failures


def shuffle_cells(cells):
    return np.random.default_rng(0).permutation(cells)


def clear_cells(cells):
    return [None] * len(cells)


@pytest.mark.parametrize("command", COMMANDS)
def test_valid_batches_of_any_size_and_season_pass(command):
    for seed, row_count in enumerate([1, 5, 20, 100, 1000, 30_000], 1):
        for season in (None, -1, 0, 1):
            assert list_failures(generate_sales(row_count, seed, season), build_saved_result(command)) == []


CORRUPTIONS = [
    ("sold", shuffle_cells, ("relation", None)),
    ("sold", lambda cells: np.where(cells == "yes", "no", "yes"), ("relation", None)),
    ("sold", lambda cells: ["no"] * len(cells), ("varied", "sold")),
    ("sold", lambda cells: np.where(cells == "yes", "1", "0"), ("in-range", "sold")),
    ("sold", clear_cells, ("filled", "sold")),
    ("spend", shuffle_cells, ("column-relation", "spend")),
    ("spend", clear_cells, ("filled", "spend")),
    ("channel", clear_cells, ("filled", "channel")),
    ("channel", lambda cells: ["web"] * len(cells), ("varied", "channel")),
    ("channel", lambda cells: np.char.add("via ", cells), ("in-range", "channel")),
    ("heat", lambda cells: cells * 1.8 + 32, ("in-range", "heat")),
    ("spend", lambda cells: cells / 100, ("in-range", "spend")),
    ("spend", lambda cells: cells * 6, ("size", "spend")),
]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("column", "corrupt_cells", "expected_failure"), CORRUPTIONS)
def test_each_corruption_fails_its_check(command, column, corrupt_cells, expected_failure):
    batch = generate_sales(2000, 1)
    batch[column] = corrupt_cells(batch[column])
    assert expected_failure in list_failures(batch, build_saved_result(command))


def test_tolerance_sets_the_failure_threshold():
    result = build_saved_result("reduce")
    batch = generate_sales(20_000, 1)
    batch["sold"][:6000] = shuffle_cells(batch["sold"][:6000])
    assert list_failures(batch, result) == []
    assert ("relation", None) in list_failures(batch, result, tolerance=0.1)
    batch["sold"][:13_000] = shuffle_cells(batch["sold"][:13_000])
    assert list_failures(batch, result) == [("relation", None)]
    assert list_failures(batch, result, tolerance=0.8) == []


def test_small_batch_fails_only_on_significant_changes():
    result = build_saved_result("reduce")
    batch = generate_sales(10, 1) | {"sold": ["no"] * 10}
    outcome = rsr.check(batch, result=result)
    assert (outcome.ok, outcome.small_batch, outcome.checks[0].verdict) == (True, True, "too few rows")
    assert "small: 10 rows" in outcome._repr_html_()
    assert ("in-range", "heat") in list_failures(batch | {"heat": batch["heat"] + 273}, result)
    assert not rsr.check(generate_sales(1000, 1), result=result).small_batch


def test_inverted_xor_relation_fails():
    def generate_table(seed):
        rng = np.random.default_rng(seed)
        columns = rng.integers(0, 2, (12, 3000))
        classes = np.where(rng.random(3000) < 0.1, rng.integers(0, 2, 3000), columns[3] ^ columns[8])
        return {f"a{index}": column for index, column in enumerate(columns)} | {"d": classes}

    result = rsr.reduce(generate_table(0))
    batch = generate_table(1)
    assert list_failures(batch, result) == []
    assert list_failures(batch | {"d": 1 - batch["d"]}, result) == [("relation", None)]


def test_two_swapped_classes_fail_their_class_relations():
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, 8, 8000)
    grades = np.array(list("ABCDEFGH"))[np.where(rng.random(8000) < 0.1, shuffle_cells(sizes), sizes)]
    result = rsr.select({"size": sizes[:4000], "grade": grades[:4000]})
    swapped_grades = [{"A": "B", "B": "A"}.get(grade, grade) for grade in grades[4000:]]
    actual = list_failures({"size": sizes[4000:], "grade": swapped_grades}, result)
    assert sorted(actual) == [("class-relation", "A"), ("class-relation", "B")]


def test_numeric_decision_is_checked_for_relation_and_range():
    def generate_table(seed):
        columns = generate_sales(2000, seed)
        noise = np.random.default_rng(seed).normal(0, 10, 2000)
        return {"heat": columns["heat"], "channel": columns["channel"], "sales": 100 + 3 * columns["heat"] + noise}

    result = rsr.select(generate_table(0), "sales")
    batch = generate_table(1)
    assert list_failures(batch, result) == []
    assert list_failures(batch | {"sales": generate_table(2)["sales"]}, result) == [("relation", None)]
    assert ("in-range", "sales") in list_failures(batch | {"sales": batch["sales"] * 100}, result)


def test_temporal_and_may_change_columns_only_need_to_be_filled():
    days = np.arange(2000)
    dates = np.datetime64("2020-01-01") + days.astype("timedelta64[D]")
    training = generate_sales(2000, 0) | {"month": days % 12 + 1, "when": dates.astype(str)}
    result = rsr.reduce(training, "sold", require=["month", "when"])
    batch = generate_sales(500, 1) | {"month": [3] * 500, "when": ["2031-03-01"] * 500}
    assert list_failures(batch, result) == []
    assert list_failures(batch | {"when": [None] * 500}, result) == [("filled", "when")]
    web_batch = {name: np.array(cells)[batch["channel"] == "web"] for name, cells in batch.items()}
    assert list_failures(web_batch, result) == [("varied", "channel")]
    assert list_failures(web_batch, result, may_change="channel") == []


@pytest.mark.parametrize(
    ("holiday_rows", "expected"), [(slice(1900, None), []), (slice(0, None, 20), [("varied", "holiday")])]
)
def test_rare_flag_may_be_constant_only_if_it_was_bursty(holiday_rows, expected):
    is_holiday = np.zeros(2000, int)
    is_holiday[holiday_rows] = 1
    result = rsr.reduce({"holiday": is_holiday} | generate_sales(2000, 0), require="holiday")
    assert list_failures({"holiday": [0] * 2000} | generate_sales(2000, 1), result) == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_exact_result_fails_on_one_contradiction_or_new_decision(command, write):
    result = getattr(rsr, command)(LOANS)
    header, first_row, *other_rows = LOANS.read_text().splitlines()
    inverted_row = first_row.rpartition(",")[0] + (",no" if first_row.endswith("yes") else ",yes")
    assert list_failures(NEW_LOANS, result) == []
    inconsistent_path = write("\n".join([header, first_row, *other_rows, inverted_row]))
    assert ("contradictions", None) in list_failures(inconsistent_path, result, tolerance=1)
    assert rsr.check(inconsistent_path, result=result).conflicts[0][1] == 601
    assert list_failures(inconsistent_path, result, min_dependency=0.9) == []

    frequent_combination = "L1,15000,30,default,unemployed,no,east,web,car,gold"
    assert list_failures(write(f"{header}\n{frequent_combination},no\n"), result) == []
    assert list_failures(write(f"{header}\n{frequent_combination},yes\n"), result) == [("new-decisions", None)]


def test_chance_dependency_is_not_treated_as_exact():
    cells = np.random.default_rng(0).integers(0, 3, (4300, 16))
    result = rsr.reduce(cells[:300])
    outcome = rsr.check(cells[300:], result=result)
    assert result.dependency == 1
    assert outcome.dependency < 1
    assert outcome.ok
    assert outcome.conflicts == []
    assert "no significant relation" in outcome.notes[-1]


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize("options", [{}, {"no_decision": True, "ignore": "id"}])
def test_result_with_epsilon_passes_on_its_training_table(options, has_baseline):
    result = rsr.reduce(LOANS, epsilon=0.3, **options).to_dict()
    assert result["dependency"] < result["full_dependency"]
    assert list_failures(LOANS, result if has_baseline else result | {"gate_baseline": None}) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_integer_weights_count_as_rows(command):
    table = {"sex": list("mmff"), "n": [700, 100, 50, 350], "saved": ["no", "yes", "no", "yes"]}
    options = {"require": "sex"} if command == "reduce" else {}
    result = getattr(rsr, command)(table, weight="n", **options)
    assert list_failures(table | {"n": [300, 60, 30, 200]}, result) == []
    assert list_failures(table | {"n": [100, 700, 350, 50]}, result) == [("relation", None)]
    assert list_failures(table | {"n": [0.1, 0.7, 0.35, 0.05]}, result) == []


def test_key_must_remain_unique():
    orders = {"order": [n // 3 for n in range(90)], "line": [n % 3 for n in range(90)], "item": ["x", "y"] * 45}
    result = rsr.reduce(orders, no_decision=True, require=["order", "line"])
    batch = orders | {"order": [order + 10**6 for order in orders["order"]]}
    assert list_failures(batch, result) == []
    assert list_failures(batch | {"line": [0, 0, *orders["line"][2:]]}, result) == [("dependency", None)]


def test_format_1_result_fails_on_collapsed_dependency(write):
    result_path = ROOT / "tests/formats/reduce-1.json"
    header, *lines = NEW_LOANS.read_text().splitlines()
    assert list_failures(NEW_LOANS, result_path) == []
    decision_only_lines = ["," * 10 + line.rpartition(",")[2] for line in lines]
    batch_path = write("\n".join([header, *decision_only_lines]))
    assert list_failures(batch_path, result_path) == [("collapse", None)]
    assert "no baseline" in rsr.check(batch_path, result=result_path).notes[-1]


def test_format_2_baseline_detects_inverted_decisions(write):
    result_path = ROOT / "tests/formats/baseline-2.json"
    assert list_failures(NEW_LOANS, result_path) == []
    inverted = NEW_LOANS.read_text().replace(",yes\n", ",was\n").replace(",no\n", ",yes\n").replace(",was\n", ",no\n")
    assert list_failures(write(inverted), result_path) == [("relation", None), ("new-decisions", None)]


def test_dropped_rows_count_as_missing_cells():
    result = rsr.reduce(generate_sales(2000, 0), missing="drop")
    assert list_failures(generate_sales(500, 1) | {"heat": [None] * 500}, result) == [("filled", "heat")]
    batch = generate_sales(2000, 1)
    batch["sold"] = [*batch["sold"][:100], *[None] * 1900]
    assert ("filled", "sold") in list_failures(batch, build_saved_result("reduce"))


def test_baseline_has_bounded_size_and_no_cell_values():
    def measure_baseline_size(row_count):
        emails = [f"person{number}@example.org" for number in range(row_count)]
        accounts = np.random.default_rng(0).integers(10**11, 10**12, row_count)
        table = {"who": emails, "account": accounts} | generate_sales(row_count, 0)
        baseline = rsr.reduce(table, require=list(table)[:-1], time_limit=1).to_dict()["gate_baseline"]
        text = json.dumps(baseline)
        assert not any(value in text for value in ("person", "web", "yes", *map(str, accounts[:3000])))
        assert baseline["columns"][0]["labels"] == []
        return len(text)

    assert measure_baseline_size(60_000) < 1.3 * measure_baseline_size(3000) < 8000


def test_cli_reports_baseline_and_batch_metrics(write):
    result_path = write(json.dumps(build_saved_result("reduce")), "saved.json")
    rows = zip(*generate_sales(300, 1).values(), strict=True)
    batch_path = write(
        "heat,spend,channel,sold\n" + "".join(f"{heat},{spend},,{sold}\n" for heat, spend, _, sold in rows)
    )
    output = run_cli("check", batch_path, "--result", result_path)
    lines = [" ".join(line.split()) for line in output.stdout.splitlines()]
    assert (output.exit_code, lines[1]) == (1, "Check FAILED: channel has become empty")
    header_index = lines.index("Check Then Now Limit Verdict")
    assert lines[header_index + 1] == "Filled cells of channel 1.0000 0.0000 0.1250 FAILED"
    expected = {"check": "filled", "subject": "channel", "then": 1, "now": 0, "limit": 0.125, "verdict": "failed"}
    assert run_cli_json("check", batch_path, "--result", result_path, expected_status=1)["checks"][0] == expected
    assert run_cli("check", batch_path, "--reduct", "heat", "--tolerance", 0.2).exit_code == 2


def test_close_dependencies_are_printed_with_distinguishing_digits(write):
    rows = [f"{number},0,{number % 2}" for number in range(40_000)] + ["1,0,0", "2,1,1"]
    table_path = write("\n".join(["a,b,d", *rows]))
    output = run_cli("check", table_path, "--reduct", "a", "--bins", "none")
    assert "0.99990 (all attributes: 0.99995)" in output.stdout
    assert "0.99990, below the 0.99995" in output.stderr


@pytest.mark.parametrize(
    "corrupt_baseline",
    [
        lambda baseline: baseline.pop("columns"),
        lambda baseline: baseline["tables"][0]["counts"].pop(),
        lambda baseline: baseline["tables"][0].update(column="nowhere"),
        lambda baseline: baseline["tables"][0]["links"][0].update(of_class=99),
        lambda baseline: baseline["columns"][0].update(filled="all"),
        lambda baseline: baseline.update(decision=None),
    ],
)
def test_corrupt_baseline_raises_input_error(corrupt_baseline):
    result = json.loads(json.dumps(build_saved_result("reduce")))
    corrupt_baseline(result["gate_baseline"])
    with pytest.raises(rsr.InputError, match="corrupt"):
        rsr.check(generate_sales(10, 1), result=result)
