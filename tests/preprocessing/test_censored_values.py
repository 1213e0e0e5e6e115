"""Cells such as `<1.0` and `>6.0` rank next to their bound."""

import csv

import pytest
from support import run_cli

import rsr

MEASURED = [f"{tenths / 10}" for tenths in range(10, 61)]


def build_table(cells):
    return {"nitrate": cells, "safe": ["yes" if cell[0] == "<" or cell < "3.1" else "no" for cell in cells]}


@pytest.mark.parametrize(
    ("below", "above", "template"),
    [("<1.0", ">6.0", "{}"), ("< 1", "≥6", "{}"), ("<=1 mg", ">6 mg", "{} mg")],
)
def test_censored_cells_rank_outside_the_measured_values(below, above, template):
    cells = [below, *map(template.format, MEASURED), above]
    dataset = rsr.read_table(build_table(cells * 2), bins="none")
    values = dataset.conditions[0].row_values[: len(cells)].tolist()
    assert values == sorted(set(values))
    assert any(f"{below!r} in nitrate" in note for note in dataset.notes)


def test_equal_width_cuts_are_those_of_the_bounds():
    dataset = rsr.read_table(build_table(["<1.0", *MEASURED, ">6.0"] * 2), bins=5)
    assert dataset.binned.attributes[0].encoding.cuts == (2, 3, 4, 5)


@pytest.mark.parametrize("training_cells", [MEASURED, ["<1.0", *MEASURED, ">6.0"]], ids=["new", "seen"])
def test_censored_cells_keep_their_rank_under_saved_rules(write, tmp_path, training_cells):
    rules_path = tmp_path / "rules.json"
    rsr.rules(build_table(training_cells * 4), output=rules_path)
    result = run_cli("predict", rules_path, write("nitrate\n<1.0\n>6.0\n<0.5\n>5\n<2\n"), "-o", "-")
    assert [row["predicted"] for row in csv.DictReader(result.stdout.splitlines())] == ["yes", "no", "yes", "no", "yes"]


def test_few_values_with_comparison_signs_stay_labels():
    dataset = rsr.read_table(build_table(["<1", "1", "2", "3", ">3"] * 4))
    assert dataset.binned.attributes[0].labels == ["<1", "1", "2", "3", ">3"]


@pytest.mark.parametrize(
    "cells",
    [
        ["<1", *map(str, range(1, 10)), ">9"],
        ["<1", *map(str, range(1, 15)), ">14", "other"],
        [f"<{bound}" for bound in range(30)],
    ],
    ids=["integers", "with a word", "only bounds"],
)
def test_censored_cells_do_not_make_a_column_continuous(cells):
    dataset = rsr.read_table(build_table(cells * 4), decision="safe")
    assert sorted(dataset.binned.attributes[0].labels) == sorted(cells)
