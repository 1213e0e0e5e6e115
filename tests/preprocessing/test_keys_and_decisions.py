"""Tables without a decision (key discovery) and tables with several decision columns."""

import json
from itertools import product

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import build_frame, generate_tables, run_cli, run_cli_json

import rsr
from rsr.preprocessing.decisions import format_joint_class, split_joint_class

ORDERS = {
    "order": [1000 + index // 2 for index in range(100)],
    "line": [1, 2] * 50,
    "qty": [index // 2 % 3 for index in range(100)],
}
TWO_DECISION_CSV = "a,b,c,y1,y2\n" + "".join(f"{a},{b},{c},{a},{b}\n" for a, b, c in product("pq", "uv", "st"))


def test_key_search_does_not_bin_by_default():
    result = rsr.reducts(ORDERS, no_decision=True)
    assert (result.reducts, result.table.bins, result.notes) == ([["order", "line"]], {}, [])
    assert rsr.check(ORDERS, no_decision=True, reduct=["order", "line"]).ok


@pytest.mark.parametrize(
    "options", [{"bins": "auto"}, {"binning": "frequency"}, {"bins": 5}, {"cuts": {"order": [1020]}}], ids=str
)
def test_key_search_bins_on_request(options):
    result = rsr.core(ORDERS, no_decision=True, **options)
    assert list(result.table.bins) == ["order"]
    assert "no key" in " ".join(result.notes)


def test_identifiers_are_key_candidates():
    emails = [f"u{index}@example.org" for index in range(40)]
    users = {"id": range(1, 41), "email": emails, "city": ["Oslo", "Rome"] * 20}
    assert rsr.reducts(users, no_decision=True).reducts == [["id"], ["email"]]
    assert rsr.reducts(users, no_decision=True, keep_ids=False).reducts == [["city"]]
    assert rsr.reducts(rsr.read_table(users), no_decision=True).reducts == [["id"], ["email"]]


def test_numeric_key_may_contain_non_numeric_token():
    assert rsr.reduce({"invoice": [*map(str, range(5000, 5050)), "C5003"]}, no_decision=True).reduct == ["invoice"]


@given(generate_tables(3, 8))
def test_note_reports_duplicate_row_count(rows):
    notes = " ".join(rsr.reduce(build_frame(rows), no_decision=True).notes)
    duplicate_count = len(rows) - len(set(rows))
    if duplicate_count:
        assert f"no key: its attributes have {duplicate_count} duplicate row" in notes
    else:
        assert "no key" not in notes


@given(generate_tables(5, 12).filter(lambda rows: len(rows[0]) > 2))
def test_joint_decision_matches_oracle(rows):
    joint_rows = [(*row[:-2], row[-2:]) for row in rows]
    attribute_count = oracle.count_attributes(joint_rows)
    positive_count = oracle.count_positive_rows(joint_rows, range(attribute_count))
    result = rsr.reduce(build_frame(rows), [f"a{attribute_count}", "d"], keep_ids=True)
    assert len(result.reduct) == min(map(len, oracle.find_reducts(joint_rows)))
    assert result.dependency == pytest.approx(positive_count / len(rows))


def test_joint_decision_in_results_and_output_files(write, tmp_path):
    path = write(TWO_DECISION_CSV + "p,u,s,,u\n")
    result = run_cli_json("reduce", path, "-d", "y1", "-d", "y2", "-o", tmp_path / "out.csv")
    assert (result["reduct"], result["table"]["decisions"], result["table"]["rows"]) == (["a", "b"], ["y1", "y2"], 8)
    assert (tmp_path / "out.csv").read_text().startswith("a,b,y1,y2\n")
    assert list(run_cli_json("describe", path, "-d", "y2,y1")["classes"]) == ["p | u", "p | v", "q | u", "q | v"]

    result_path = write(json.dumps(result), "saved.json")
    conflicting_path = write(TWO_DECISION_CSV + "p,u,t,p,v\n", "new.csv")
    assert run_cli("check", path, "--result", result_path).exit_code == 0
    assert run_cli("check", conflicting_path, "--result", result_path).exit_code == 1

    rsr.apply(result_path, path, tmp_path / "applied.csv")
    lines = (tmp_path / "applied.csv").read_text().splitlines()
    assert (len(lines), lines[0], lines[-1]) == (10, "a,b,y1,y2", "p,u,,u")


def test_decision_columns_are_binned_separately():
    table = {
        "a": [index // 10 for index in range(40)],
        "delay": [index / 2 for index in range(40)],
        "ok": ["y"] * 30 + ["n"] * 10,
    }
    result = rsr.describe(table, ["delay", "ok"], cuts="delay=9.5")
    assert list(result.classes) == ["(-inf, 9.5] | y", "(9.5, inf) | y", "(9.5, inf) | n"]


@given(st.lists(st.text(' |"\\\nab', max_size=5), min_size=2, max_size=4))
def test_joint_class_label_round_trips(labels):
    assert split_joint_class(format_joint_class(labels), len(labels)) == labels
