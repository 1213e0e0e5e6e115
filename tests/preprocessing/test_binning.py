"""MDL, equal-frequency and discernibility binning."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PUBLIC_DATA, build_frame, generate_tables, get_binned_labels, needs_public_data

import rsr
from rsr.roughsets import discernibility_cuts

# The output of the supervised Discretize filter of Weka 3.6.14.
IRIS_CUTS = [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]
IONOSPHERE_CUTS = [
    [0.19028, 0.73947, 0.998505],
    [-0.609635, -0.00017, 0.007075, 0.74685],
    [0.04144, 0.418075, 0.995175],
    [-0.79531, -0.217515, -0.000715, 0.00101, 0.82509],
    [0.029375, 0.999995],
    [-0.983575, -0.000375, 0.000985, 0.994515],
    [-0.704705, -0.036395, 0.011975, 0.05561],
    [-0.57299, 0.591395, 0.9891],
    [-0.91576, -0.01058, 0.08713, 0.9991],
    [-0.56293, -0.00027, 0.001845, 0.981525],
    [-0.96941, -0.076515, 0.01567, 0.35474, 0.998725],
    [-0.554585, 0.652535, 0.97565],
    [-0.98825, -0.0283, 0.239955, 0.99914],
    [-0.90517, -0.00197, 0.00143, 0.96841],
    [-0.96177, -0.57273, -0.05415, 0.29207, 0.99815],
    [-0.805795, 0.99361],
    [-0.989535, -0.04391, 0.12183, 0.46784, 0.998845],
    [-0.912755, 0.975495],
    [-0.957365, -1.5e-05, 0.07206, 0.99888],
    [-0.96798, -0.0014, 0.000375, 0.923655],
    [-0.96809, -0.0092, 0.18657, 0.999665],
    [-0.987455, 0.89747],
    [-0.87839, -0.00017, 0.08722, 0.999495],
    [-0.98148, 0.80245],
    [0.52812, 0.999945],
    [-0.936175, 0.86022],
    [-0.91183, -9e-05, 0.06779, 0.997],
    [-0.91428, 0.930305],
    [-0.84848, -0.1671, 0.132415, 0.99556],
    [-0.969765, 0.87076],
    [-0.959515, -4e-05, 0.0002, 0.994855],
    [-0.974115, -3e-05, 0.0054, 0.95098],
]  # Starts at the third column.


def count_distinct_rows(dataset):
    return np.unique(dataset.binned.codes, axis=1).shape[1]


def assert_discernibility_preserved(table, options, bins=None):
    """Assert that discernibility binning of `table` loses no distinction, and return the binned dataset."""
    raw = rsr.read_table(table, bins="none", **options)
    binned = rsr.read_table(table, bins=bins, binning="discernibility", **options)
    assert binned.names == raw.names
    assert rsr.core(binned).full_dependency == rsr.core(raw).full_dependency
    if "no_decision" in options:
        assert count_distinct_rows(binned) == count_distinct_rows(raw)
    return binned


@needs_public_data
@pytest.mark.parametrize(("name", "expected"), [("iris.arff", IRIS_CUTS), ("ionosphere.arff", IONOSPHERE_CUTS)])
def test_mdl_cuts_match_weka(name, expected):
    assert list(rsr.core(PUBLIC_DATA / "tables" / name, binning="mdl").table.bins.values()) == expected


def test_mdl_cuts_at_class_boundaries_and_not_in_noise():
    table = {
        "x": [index / 2 for index in range(90)],
        "noise": [index * 7 % 45 + 0.5 for index in range(90)],
        "d": [index // 30 for index in range(90)],
    }
    assert rsr.core(table, binning="mdl").table.bins == {"x": [14.75, 29.75], "noise": []}


@given(st.lists(st.integers(0, 15), min_size=1, max_size=40), st.integers(2, 6), st.randoms())
def test_equal_frequency_bins_are_nonempty_and_independent_of_row_order(numbers, bin_count, random):
    def read_column(cells):
        return rsr.read_table({"x": cells, "d": [0] * len(cells)}, bins=bin_count, binning="frequency", keep_ids=True)

    dataset = read_column(numbers)
    shuffled = read_column(random.sample(numbers, len(numbers)))
    assert len(set(get_binned_labels(dataset)["x"])) == min(bin_count, len(set(numbers)))
    assert rsr.core(dataset).table.bins == rsr.core(shuffled).table.bins


def test_equal_frequency_bins_have_equal_row_counts():
    dataset = rsr.read_table({"x": [1.5**exponent for exponent in range(100)], "d": [0] * 100}, binning="frequency")
    assert np.bincount(dataset.binned.codes[0]).tolist() == [10] * 10


@pytest.mark.parametrize("options", [{"decision": "d"}, {"no_decision": True}])
@given(generate_tables(3, 25, cells=st.sampled_from([0, 0.5, 1, 2, 3, 7, float("inf"), None])))
def test_discernibility_cuts_preserve_discernibility(options, rows):
    assert_discernibility_preserved(build_frame(rows), options | {"keep_ids": True}, bins=2)


def test_discernibility_binning_selects_only_the_necessary_cut():
    table = {
        "noise": [index * 17 % 40 for index in range(40)] * 2,
        "x": [index / 4 for index in range(80)],
        "d": [0] * 13 + [1] * 67,
    }
    assert rsr.core(table, binning="discernibility").table.bins == {"noise": [], "x": [3.125]}


@pytest.mark.parametrize("column_count", [1, 2, 6])
@pytest.mark.parametrize("options", [{"decision": "d"}, {"no_decision": True, "ignore": "d"}])
def test_sampled_discernibility_binning_is_lossless_and_adds_few_cuts(monkeypatch, column_count, options):
    random = np.random.default_rng(column_count)
    table = {f"x{index}": random.normal(size=1500).round(2) for index in range(column_count)}
    table["d"] = np.where(np.arange(1500) == 700, 2, table["x0"] + random.normal(size=1500) > 0)

    unsampled_cuts = assert_discernibility_preserved(table, options).fit_cuts()
    monkeypatch.setattr(discernibility_cuts, "_SAMPLE_ROWS", 400)
    sampled_cuts = assert_discernibility_preserved(table, options).fit_cuts()
    assert sum(map(len, sampled_cuts)) <= 1.3 * sum(map(len, unsampled_cuts))
