"""Shared test helpers."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import strategies as st

from rsr.cli import cli

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"
EXAMPLES = ROOT / "tests/examples"
PUBLIC_DATA = Path(os.environ.get("RSR_PUBLIC_DATA") or ROOT / "no public data")
needs_public_data = pytest.mark.skipif(
    not PUBLIC_DATA.is_dir(), reason="RSR_PUBLIC_DATA is not a directory of public tables"
)

RAW_OPTIONS = {"bins": "none", "keep_ids": True}
XOR = [(0, 0, 0, 0), (0, 0, 1, 1), (0, 1, 0, 1), (0, 1, 1, 0)]
CORNER_CASES = [XOR, [(0, 1, 1)], [(0, 0, 1), (1, 0, 1)], [(1, 1, 0)] * 3, [(1, 1, 0), (1, 1, 1)]]


@st.composite
def generate_tables(draw, max_columns=6, max_rows=14, cells=None):
    """Generate rows of `cells` followed by a decision. Small domains make ties, duplicates and conflicts common."""
    cells = st.integers(0, draw(st.integers(1, 2))) if cells is None else cells
    row = st.tuples(*[cells] * draw(st.integers(1, max_columns)), st.integers(0, draw(st.integers(1, 2))))
    return draw(st.lists(row, min_size=draw(st.integers(1, max_rows)), max_size=max_rows))


def build_frame(rows):
    """Return `rows` as a dictionary of the columns a0, a1, ... and the decision d."""
    *conditions, decision = map(list, zip(*rows, strict=True))
    return {**{f"a{index}": cells for index, cells in enumerate(conditions)}, "d": decision}


def parse_column_indices(names):
    return {int(name[1:]) for name in names}


def format_column_names(column_indices):
    return [f"a{index}" for index in sorted(column_indices)]


def format_car_letters(reduct):
    """Return `reduct`, a list of columns of car.csv, in Zhang's notation: one letter per column."""
    header = (EXAMPLES / "car.csv").read_text().splitlines()[0].split(",")
    return "".join("ABCDEFGHI"[header.index(name)] for name in reduct)


def run_cli(*arguments, stdin=None):
    return CliRunner().invoke(cli, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def run_cli_json(*arguments, expected_status=0, stdin=None):
    result = run_cli(*arguments, "--json", stdin=stdin)
    assert result.exit_code == expected_status, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def get_binned_labels(dataset):
    """Return the label of each row after binning, by attribute name."""
    table = dataset.binned
    return {
        attribute.name: [attribute.get_label(code) for code in codes]
        for attribute, codes in zip(table.attributes, table.codes, strict=True)
    }
