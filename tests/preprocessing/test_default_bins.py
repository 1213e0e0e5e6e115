"""Default cuts and explicit cuts (`--cuts`)."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PUBLIC_DATA, SAMPLES, needs_public_data, run_cli, run_cli_json

import rsr
from rsr.base.table import Encoding
from rsr.preprocessing.binning import histogram
from rsr.preprocessing.binning.default_cuts import BinStatistics
from rsr.preprocessing.binning.histogram import Histogram
from rsr.preprocessing.binning.unsupervised import fit_equal_width_cuts
from rsr.preprocessing.values.column import NumericColumn

LOANS = SAMPLES / "loans.csv"
SKEWED_NUMBERS = np.random.default_rng(0).lognormal(7, 2, 5000)
FLOATS = st.one_of(st.floats(), st.integers(-5, 5).map(float), st.floats(1e9, 1e9 + 1))


def fit_cuts(numbers, **options):
    return rsr.core({"x": numbers, "d": [0] * len(numbers)}, keep_ids=True, **options).table.bins["x"]


def count_rows_per_bin(numbers, **options):
    return np.bincount(np.searchsorted(fit_cuts(numbers, **options), numbers)).tolist()


@pytest.mark.parametrize(
    "draw_numbers",
    [
        lambda random: random.uniform(size=500),
        lambda random: random.normal(size=50_000),
        lambda random: random.normal(size=500) + 40 * (np.arange(500) % 2),
    ],
    ids=["uniform", "normal", "bimodal"],
)
def test_default_is_equal_width_if_bins_are_balanced(draw_numbers):
    numbers = draw_numbers(np.random.default_rng(0))
    assert fit_cuts(numbers) == fit_cuts(numbers, binning="width")


def test_skewed_column_is_cut_at_round_numbers_near_quantiles():
    assert all(float(f"{cut:.2g}") == cut for cut in fit_cuts(SKEWED_NUMBERS))
    assert all(300 < row_count < 800 for row_count in count_rows_per_bin(SKEWED_NUMBERS)[:9])
    for equal_width_options in ({"binning": "width"}, {"bins": 10}):
        assert count_rows_per_bin(SKEWED_NUMBERS, **equal_width_options)[0] > 4900


@pytest.mark.parametrize(("sentinels", "bin_index"), [([9999, 9999], -1), ([-9, -8, -9, -8, -9, -8], 0)])
def test_outlying_sentinel_values_get_a_separate_bin(sentinels, bin_index):
    scores = np.random.default_rng(0).integers(80, 141, 80) * 5
    sentinel_risks = [index % 2 == 1 for index in range(len(sentinels))]
    table = {"score": [*scores, *sentinels], "risk": [*(scores > 548), *sentinel_risks]}
    result = rsr.reduce(table)
    assert result.dependency > 0.8
    assert "near the quantiles" in result.notes[0]
    assert count_rows_per_bin(table["score"])[bin_index] == len(sentinels)


@pytest.mark.parametrize("sign", [1, -1])
def test_dominant_value_occupies_one_bin(sign):
    bin_sizes = sorted(count_rows_per_bin(sign * np.append(np.zeros(9000), np.arange(1, 901) / 8)))
    assert len(bin_sizes) == 10
    assert bin_sizes[0] >= 60
    assert 9000 <= bin_sizes[-1] <= 9030


def test_skewed_decision_is_cut_like_an_attribute():
    result = rsr.core({"a": np.arange(5000) % 3, "price": SKEWED_NUMBERS}, "price")
    assert result.table.bins["price"] == fit_cuts(SKEWED_NUMBERS)
    assert "near the quantiles" in " ".join(result.notes)


def test_skewed_dates_are_cut_at_midnight():
    timestamps = [dt.datetime(2024, 1, 1) + dt.timedelta(hours=7 * index) for index in range(1000)]
    assert {cut % 86_400 for cut in fit_cuts([*timestamps, dt.datetime(1900, 1, 1)])} == {0}


@given(st.lists(FLOATS, min_size=2, max_size=80), st.lists(st.integers(0, 80), max_size=5), st.randoms())
def test_cuts_are_independent_of_row_order_and_chunking(numbers, split_indices, random):
    width_cuts = fit_equal_width_cuts(np.array(numbers), 10)

    def compute_statistics(chunk):
        column = NumericColumn(Encoding("x", "numeric"), None, np.array(chunk, float))
        return BinStatistics.compute_from_column(column, width_cuts)

    chunks = np.split(random.sample(numbers, len(numbers)), sorted(split_indices))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(histogram, "MAX_BUCKET_COUNT", 16)
        cuts = compute_statistics(numbers).fit_cuts("numeric")
        merged = compute_statistics(chunks[0])
        for chunk in chunks[1:]:
            merged = BinStatistics.merge_parts(compute_statistics(chunk), merged)
        assert merged.fit_cuts("numeric") == cuts
    assert list(cuts) == sorted(set(cuts))
    assert len(cuts) < 10
    assert np.isfinite(cuts).all()


@pytest.mark.parametrize("offset", [0, -50, 1e9])
def test_histogram_of_long_column_equals_merged_histograms_of_chunks(offset):
    numbers = np.random.default_rng(1).lognormal(3, 2, 600_000).round(2) + offset
    chunks = np.array_split(np.sort(numbers), 20)
    unsplit = Histogram.build_from_numbers(numbers)
    merged = Histogram.merge_parts(*map(Histogram.build_from_numbers, chunks))
    np.testing.assert_equal(vars(merged), vars(unsplit))
    assert unsplit.counts.sum() == len(numbers)
    assert 500 < len(unsplit.counts) <= histogram.MAX_BUCKET_COUNT


@needs_public_data
@pytest.mark.parametrize("name", ["shuttle.tsv.gz", "kddcup99-10pct.csv.gz"])
def test_default_cuts_preserve_dependency_despite_outliers(name):
    assert rsr.describe(PUBLIC_DATA / "tables" / name).dependency > 0.99


def test_explicit_cuts_apply_to_attributes_and_decision():
    cut_arguments = ["--cuts", "income=30000", "--cuts", "3=25,40.5"]
    result = run_cli_json("describe", LOANS, "-d", "income", *cut_arguments, "--bins", "none")
    assert result["table"]["bins"] == {"age": [25, 40.5], "income": [30_000]}
    assert list(result["classes"]) == ["(-inf, 30000]", "(30000, inf)"]


def test_explicit_cuts_are_saved_and_can_be_overridden():
    reduction = rsr.reduce(LOANS, cuts={"income": [40_000, 70_000]}, binning="mdl")
    assert rsr.check(LOANS, result=reduction).table.bins["income"] == [40_000, 70_000]
    assert rsr.check(LOANS, result=reduction, cuts={"income": 50_000}).table.bins["income"] == [50_000]


def test_method_without_binning_notes_unused_cuts():
    result = rsr.reduce({"x": [0, 1, 5, 6], "d": [0, 0, 1, 1]}, method="neighbourhood", cuts={"x": 3})
    assert "the cuts of x are not used" in " ".join(result.notes)


def test_explicit_cuts_apply_to_quantities_dates_and_times():
    table = {"kg": ["1 kg", "3 kg"], "day": ["2024-01-01", "2024-03-01"], "at": ["08:00", "17:30"], "d": [0, 1]}
    cuts = {"kg": 2, "day": dt.date(2024, 2, 1), "at": "12:00"}
    assert rsr.core(table, cuts=cuts).table.bins == {"kg": [2], "day": [1_706_745_600], "at": [43_200]}


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["age"], 2, "age=18,65"),
        (["age="], 2, "must be numbers"),
        (["age=40,25"], 2, "ascend"),
        (["income=10,000"], 2, "'000'"),
        (["age=inf"], 2, "'inf'"),
        (["age=30", "--nominal", "age"], 2, "--nominal too"),
        (["aeg=30"], 3, "Did you mean 'age'"),
        (["region=3"], 3, "'east'"),
    ],
)
def test_invalid_cuts_are_rejected(arguments, exit_code, message):
    result = run_cli("reduce", LOANS, "--cuts", *arguments)
    assert result.exit_code == exit_code
    assert message in result.stderr
