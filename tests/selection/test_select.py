"""`rsr.select` on synthetic tables whose relevant columns are known."""

import json
import math

import numpy as np
import pytest

import rsr
from rsr.commands.select.api import choose_columns
from rsr.preprocessing.dataset_sample import MAX_SELECTION_SAMPLE_ROWS
from rsr.selection import cross_validation


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_xy_table(X, y, **extra_columns):
    """Return a table with the columns of `X` as x0, x1, ..., then `extra_columns`, then `y`."""
    return {**{f"x{index}": column for index, column in enumerate(X.T)}, **extra_columns, "y": y}


def run_select(X, y, extra_columns=None, **options):
    """Return `rsr.select` with `options` on the table of `X`, `extra_columns` and the decision `y`."""
    return rsr.select(build_xy_table(X, y, **(extra_columns or {})), "y", **options)


def flip_labels(y, probability, rng):
    """Return the binary labels `y`, each inverted with `probability`."""
    return np.where(rng.random(len(y)) < probability, 1 - y, y)


def test_selects_relevant_columns_in_order_and_scores_near_bayes_accuracy(rng):
    X = rng.integers(0, 2, (3000, 12))
    result = run_select(X, flip_labels(X[:, 5] & (X[:, 2] | X[:, 9]), 0.1, rng))
    assert (result.selected[0], set(result.selected)) == ("x5", {"x2", "x5", "x9"})
    assert result.score == pytest.approx(0.9, abs=0.025)
    assert result.full_score == pytest.approx(0.9, abs=0.025)
    assert result.baseline == pytest.approx(1 - (3 / 8 * 0.9 + 5 / 8 * 0.1), abs=0.025)
    binomial_variance = result.score * (1 - result.score) / result.rows_held_out
    assert result.score_error == pytest.approx(np.sqrt(binomial_variance + 1 / result.rows_held_out**2))
    assert sorted(result.ranking) == sorted(result.table.attributes)
    assert [point.attribute for point in result.curve] == result.ranking[:5]
    assert result.curve[2].score == result.score


def test_numeric_decision_is_regression_target(rng):
    X = rng.integers(0, 5, (2000, 6))
    result = run_select(X, X[:, 1] + 2 * X[:, 4] + rng.normal(size=2000))
    assert (result.selected, result.metric, result.baseline, result.table.bins) == (["x4", "x1"], "r2", 0, {})
    assert result.score == pytest.approx(10 / 11, abs=0.02)


def test_outlier_does_not_mask_relevant_column(rng):
    X = rng.normal(size=(500, 5))
    y = X[:, 2] + rng.normal(size=500)
    y[7] = 99_999
    result = run_select(X, y)
    assert result.selected == ["x2"]
    assert any("extreme values" in note for note in result.notes)


@pytest.mark.parametrize("generate_target", [lambda rng: rng.integers(0, 2, 80), lambda rng: rng.normal(size=80)])
def test_noise_yields_empty_selection(rng, generate_target):
    result = run_select(rng.normal(size=(80, 300)), generate_target(rng))
    assert (result.selected, result.score) == ([], result.baseline)


def test_forced_selection_on_noise_scores_at_chance(rng):
    """Selection on all rows, followed by cross-validation, would report about 0.75."""
    scores = [run_select(rng.normal(size=(80, 150)), np.arange(80) % 2, k=3).score for _ in range(3)]
    assert np.mean(scores) < 0.58


def test_search_excludes_held_out_rows(rng, monkeypatch):
    search_calls = []
    prediction_calls = []
    original_search = cross_validation._run_search
    original_predict = cross_validation.FittedModel.predict_unseen

    def record_search(rows, *arguments):
        search_result = original_search(rows, *arguments)
        search_calls.append((search_result, set(rows.target.values)))
        return search_result

    def record_prediction(fit, rows):
        prediction_calls.append((fit, set(rows.target.values)))
        return original_predict(fit, rows)

    monkeypatch.setattr(cross_validation, "_run_search", record_search)
    monkeypatch.setattr(cross_validation.FittedModel, "predict_unseen", record_prediction)
    X = rng.normal(size=(200, 4))
    run_select(X, X[:, 0] + rng.normal(size=200))  # The target values are distinct, so they identify the rows.
    assert len(set().union(*(rows for _, rows in prediction_calls))) == 200
    for fit, held_out_rows in prediction_calls:
        (training_rows,) = (
            rows
            for search_result, rows in search_calls
            if search_result.fitter.null_model.model.target is fit.model.target
        )
        assert not training_rows & held_out_rows


@pytest.mark.parametrize(
    ("value_count", "compute_target"),
    [(2, lambda a, b: a ^ b), (3, lambda a, b: (a + b) % 3), (1000, lambda a, b: (a < 500) ^ (b < 500))],
)
def test_finds_pairwise_interaction(rng, value_count, compute_target):
    X = rng.integers(0, value_count, (600, 40))
    result = run_select(X, compute_target(X[:, 7], X[:, 31]))
    assert set(result.selected) == {"x7", "x31"}
    assert [set(pair) for pair in result.pairs] == [{"x7", "x31"}]
    assert result.score > 0.9


def test_finds_three_way_interaction_in_narrow_table(rng):
    X = rng.integers(0, 2, (1500, 8))
    assert set(choose_columns(rsr.read_table(build_xy_table(X, X[:, 1] ^ X[:, 4] ^ X[:, 7])), seed=0)) == {
        "x1",
        "x4",
        "x7",
    }


def test_drops_redundant_summary_and_reports_substitutes(rng):
    X = rng.normal(size=(2000, 5))
    total = X[:, 0] + X[:, 1]
    extra_columns = {
        "summary": total + 0.8 * rng.normal(size=2000),
        "twin": X[:, 0] * 3 + 1,
        "near": X[:, 1] + 0.2 * rng.normal(size=2000),
        "far": X[:, 1] + rng.normal(size=2000),
    }
    result = run_select(X, total + 0.2 * rng.normal(size=2000), extra_columns)
    assert set(result.selected) == {"x0", "x1"}
    assert result.stand_ins == {"x0": ["twin"], "x1": ["near"]}


def test_sampling_preserves_rare_class_indicator(rng):
    X = rng.integers(0, 2, (200_000, 5))
    y = flip_labels(X[:, 0], 0.2, rng)
    X[:, 3] = 0
    X[:40, 3] = 1
    y[:40] = 2
    result = run_select(X, y)
    assert result.selected == ["x0", "x3"]
    assert (result.table.rows, result.rows_used) == (200_000, pytest.approx(MAX_SELECTION_SAMPLE_ROWS, abs=50))
    assert (result.score, result.balanced.score) == pytest.approx((0.8, (0.8 + 0.8 + 1) / 3), abs=0.02)
    assert any("sample" in note for note in result.notes)


def test_scores_are_corrected_for_oversampled_rare_class(rng):
    X = rng.integers(0, 2, (100_000, 2))
    X[:, 0] = rng.random(100_000) < 0.01
    result = run_select(X, X[:, 0] & (rng.random(100_000) < 0.3))
    assert (result.score, result.baseline) == pytest.approx((0.997, 0.997), abs=0.0007)


def test_leak_is_reported_but_strong_predictor_is_not(rng):
    X = rng.normal(size=(1000, 4))
    y = (X[:, 0] + 0.5 * rng.normal(size=1000) > 0).astype(int)
    assert run_select(X, y).leaks == []
    assert run_select(X, y, {"closed_on": np.where(y, rng.random(1000), np.nan)}).leaks == ["closed_on"]


def test_groups_are_not_split_across_folds(rng):
    patient = np.arange(600) // 20
    X = rng.normal(size=(30, 6))[patient] + 0.001 * rng.normal(size=(600, 6))
    y = (np.arange(30) % 2)[patient]
    assert run_select(X, y, k=2).score > 0.85
    assert run_select(X, y, {"patient": patient}, group="patient", k=2).score < 0.7
    assert run_select(X, y, {"patient": patient}, group="patient").selected == []


def test_duplicate_rows_are_not_split_across_folds(rng):
    row_indices = rng.integers(0, 100, 600)
    result = run_select(rng.normal(size=(100, 8))[row_indices], rng.integers(0, 2, 100)[row_indices])
    assert result.selected == []
    assert any("duplicate row" in note for note in result.notes)


def test_weights_affect_selection_and_score(rng):
    X = rng.integers(0, 2, (1000, 3))
    is_heavy = np.arange(1000) < 300
    y = np.where(is_heavy, X[:, 0], X[:, 1])
    assert run_select(X, y, k=1).selected == ["x1"]
    weighted = run_select(X, y, {"w": np.where(is_heavy, 21, 1)}, weight="w", k=1)
    assert (weighted.selected, weighted.score) == (["x0"], pytest.approx(0.95, abs=0.01))


def test_frequency_table_matches_expanded_rows():
    rows = np.array([(a, b, y) for a in range(2) for b in range(3) for y in range(2)])
    counts = np.where(rows[:, 0] == rows[:, 2], 80, 20)
    weighted = run_select(rows[:, :2], rows[:, 2], {"n": counts}, weight="n")
    repeated = run_select(rows[:, :2].repeat(counts, axis=0), rows[:, 2].repeat(counts))
    assert (weighted.selected, weighted.score) == (["x0"], pytest.approx(0.8, abs=0.01))
    assert (weighted.selected, weighted.curve) == (repeated.selected, repeated.curve)


def test_weights_of_continuous_rows_are_not_frequencies(rng):
    result = run_select(rng.normal(size=(30, 1)), np.arange(30) % 2, {"n": rng.integers(50, 99, 30)}, weight="n")
    assert (result.selected, result.rows_used) == ([], 30)


def test_required_columns_come_first_and_exclude_their_duplicates(rng):
    X = rng.normal(size=(800, 6))
    X[:, 4] = X[:, 0] + 0.01 * rng.normal(size=800)
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=800)
    assert run_select(X, y, require=["x5", "x4"]).selected == ["x4", "x5", "x1"]
    assert run_select(X, y, require="x5", k=1).selected == ["x5"]
    assert len(run_select(X, y, k=5).selected) == 5


def test_seed_determines_result(rng):
    X = rng.normal(size=(300, 5))
    data = build_xy_table(X, X[:, 0] + rng.normal(size=300) > 0)
    first, same_seed, other_seed = (rsr.select(data, seed=seed) for seed in (1, 1, 2))
    assert first.curve == same_seed.curve != other_seed.curve
    assert choose_columns(rsr.read_table(data), seed=1) == first.selected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("k", [None, 1])
@pytest.mark.parametrize(
    "columns",
    [
        {"a": [0, 1, 0, 1], "y": list("pqpq")},
        {"a": [0, 1] * 10, "y": ["p"] * 20},
        {"a": [1] * 20, "b": [None] * 20, "y": list("pq") * 10},
        {"a": [0, 1] * 10, "y": ["p"] * 19 + ["q"]},
        {"a": [0, 1] * 10, "y": [f"k{number}" for number in range(20)]},
        {"a": [0, 1, 2] * 20, "y": [1e300 * (number % 40) for number in range(60)]},
    ],
)
def test_degenerate_tables_yield_valid_result(columns, k):
    result = rsr.select(columns, "y", k=k)
    assert len(result.selected) == (k or 0)
    assert math.isfinite(result.score)
    assert result.score <= 1
    assert json.loads(result.to_json(), parse_constant=pytest.fail)["selected"] == (["a"] if k else [])
    assert "<table" in result._repr_html_()


def test_finds_relevant_columns_with_hundreds_of_classes(rng):
    table = {f"x{index}": rng.integers(0, 6, 4000) for index in range(10)}
    score = sum(rng.random(6)[table[f"x{index}"]] for index in range(4)) + rng.normal(0, 0.01, 4000)
    classes = np.char.add("k", (score.argsort().argsort() // 10).astype(str))
    assert set(rsr.select(table | {"d": classes}, "d").selected) == {"x0", "x1", "x2", "x3"}
    assert rsr.select(table | {"d": rng.permutation(classes)}, "d").selected == []


@pytest.mark.parametrize(("options", "observation_count"), [({"ignore": "site"}, 30), ({"group": "site"}, 10)])
def test_perfect_score_has_positive_standard_error(options, observation_count):
    table = {"site": [f"s{index // 3}" for index in range(30)], "x": ["a", "b"] * 15, "y": ["no", "yes"] * 15}
    result = rsr.select(table, decision="y", **options)
    assert result.score == 1
    assert result.score_error == pytest.approx(1 / observation_count)
