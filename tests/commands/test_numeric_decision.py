"""A result either uses the raw values of a numeric decision or states that the decision is binned."""

import numpy as np
import pytest
from support import run_cli

import rsr


@pytest.fixture
def routes_path(tmp_path):
    """Each route has one distance, except that data rows 1 and 61 differ by 1."""
    rows = [f"o{index % 3},d{index // 3},{200 + 37 * index}" for index in range(60)]
    path = tmp_path / "routes.csv"
    path.write_text("\n".join(["origin,dest,distance", *rows, "o0,d0,201"]))
    return path


def test_check_compares_the_values_of_a_numeric_decision(routes_path):
    result = rsr.check(routes_path, "distance", reduct=["origin", "dest"], min_dependency=1)
    assert (result.ok, result.conflicts, result.table.bins) == (False, [[1, 61]], {})
    assert result.dependency == 59 / 61
    assert "--bins auto" in " ".join(result.notes)


@pytest.mark.parametrize("option", ["--bins=auto", "--bins=4", "--binning=width", "--cuts=distance=1000"])
def test_check_bins_a_numeric_decision_on_request(routes_path, option):
    result = run_cli("check", routes_path, "-d", "distance", "--reduct", "origin,dest", "--min-dependency", "1", option)
    assert result.exit_code == 0
    assert " bins)" in result.stdout


@pytest.mark.parametrize("command", ["reduce", "core", "reducts", "rules"])
def test_result_header_states_that_decision_is_binned(routes_path, command):
    assert "decision distance (in 10 bins)" in run_cli(command, routes_path, "-d", "distance").output


def test_result_header_marks_only_binned_decision_columns(routes_path):
    result = run_cli("core", routes_path, "-d", "origin,distance", "--cuts", "distance=1000")
    assert "decision origin | distance (in 2 bins)" in result.stdout


def test_rules_from_a_sample_note_that_the_decision_is_binned():
    sizes = np.arange(45_000) % 4
    prices = 100 * sizes + np.random.default_rng(0).random(45_000)
    notes = " ".join(rsr.rules({"size": sizes, "price": prices}, "price").notes)
    assert "Learned from a sample" in notes
    assert "'price' is numeric, so its bins are the classes" in notes
