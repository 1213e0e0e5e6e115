"""The scikit-learn feature selectors, `ReductSelector` and `PredictiveSelector`."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import SAMPLES

import rsr
from rsr.sklearn import ChanceWarning, PredictiveSelector, ReductSelector

parametrize_selectors = pytest.mark.parametrize("selector", [ReductSelector, PredictiveSelector])


def create_duplicate_feature_data():
    """Return binary features and a target that equals both x1 and x3."""
    X = np.random.default_rng(0).integers(0, 2, (200, 4))
    X[:, 3] = X[:, 1]
    return X, X[:, 1]


def get_selected_indices(selector):
    return selector.get_support(indices=True).tolist()


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore::rsr.sklearn.ChanceWarning")
@parametrize_with_checks([ReductSelector(), PredictiveSelector()])
def test_selectors_pass_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::rsr.sklearn.ChanceWarning")
def test_pandas_output_preserves_names_and_dtypes():
    table = pd.read_csv(SAMPLES / "loans.csv").rename(columns={"region": "decision", "history": " history"})
    selector = ReductSelector(require=[2]).set_output(transform="pandas")
    reduced = selector.fit_transform(table.drop(columns="approved"), table["approved"])
    pd.testing.assert_frame_equal(reduced, table[["income", "age", " history", "employment", "collateral"]])


def test_selector_works_in_grid_search():
    X = np.random.default_rng(0).integers(0, 3, (300, 8))
    pipeline = make_pipeline(ReductSelector(random_state=0), DecisionTreeClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"reductselector__method": ["minimum", "entropy"]}, cv=3).fit(X, X[:, 1] > X[:, 6])
    assert (search.best_score_, search.best_estimator_[0].get_feature_names_out().tolist()) == (1, ["x1", "x6"])


@parametrize_selectors
@pytest.mark.parametrize(
    "feature_x1", [1, [1], np.array([1]), -3, "x1", [False, True, False, False], np.arange(4) == 1]
)
def test_features_are_specified_by_zero_based_index_name_or_mask(selector, feature_x1):
    X, y = create_duplicate_feature_data()
    assert get_selected_indices(selector(options={"ignore": feature_x1}).fit(X, y)) == [3]
    assert get_selected_indices(selector(options={"only": feature_x1}).fit(X, y)) == [1]
    assert get_selected_indices(selector(require=feature_x1).fit(X, X[:, 0])) == [0, 1]


def test_cost_keys_are_zero_based_indices():
    assert get_selected_indices(
        ReductSelector(options={"cost": {0: 1, 1: 5, 2: 1, 3: 2}}).fit(*create_duplicate_feature_data())
    ) == [3]


@parametrize_selectors
@pytest.mark.parametrize("invalid_feature", [4, "2", [True, False], 1.5, [True, 2]])
def test_invalid_feature_raises_usage_error(selector, invalid_feature):
    with pytest.raises(rsr.UsageError, match="require"):
        selector(require=invalid_feature).fit(*create_duplicate_feature_data())


@parametrize_selectors
@pytest.mark.parametrize("scale", [1, -0.5])
def test_sparse_input_yields_sparse_output(selector, scale):
    X, y = create_duplicate_feature_data()
    reduced = selector().fit_transform(sparse.csr_array(X * scale), y)
    assert sparse.issparse(reduced)
    assert reduced.toarray().ravel().tolist() == (y * scale).tolist()


@pytest.mark.parametrize("selector", [ReductSelector("genetic"), PredictiveSelector()])
def test_random_state_determines_seed(selector):
    def fit_and_get_seed(random_state):
        return (
            selector.set_params(random_state=random_state)
            .fit(*create_duplicate_feature_data())
            .result_.parameters["seed"]
        )

    first, same_state, other_state = (fit_and_get_seed(np.random.RandomState(seed)) for seed in (1, 1, 2))
    assert first == same_state != other_state
    assert fit_and_get_seed(7) == 7


@parametrize_selectors
def test_zero_weight_rows_are_ignored(selector):
    X = np.random.default_rng(0).integers(0, 2, (400, 3))
    is_first_half = np.arange(400) < 200
    y = np.where(is_first_half, X[:, 0], X[:, 2])
    assert get_selected_indices(selector().fit(X, y, sample_weight=is_first_half)) == [0]
    assert get_selected_indices(selector().fit(X, y, sample_weight=~is_first_half)) == [2]


def test_reduct_of_noise_emits_chance_warning():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 5, (60, 12))
    with pytest.warns(ChanceWarning, match="PredictiveSelector"):
        ReductSelector().fit(X, rng.integers(0, 2, 60))
    with warnings.catch_warnings(action="error"):
        ReductSelector().fit(X, X[:, 0] > 2)


def test_ranking_and_scores_align_with_input_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 4)), columns=["weight", "noise", "decision", "group"])
    X.insert(0, "id", [f"row {number}" for number in range(500)])
    price = (1000 * (X["weight"] + 2 * X["decision"])).astype(int)
    selector = PredictiveSelector().fit(X, price, sample_weight=rng.uniform(1, 2, 500), groups=np.arange(500) // 2)
    assert selector.result_.metric == "r2"
    assert selector.get_feature_names_out().tolist() == ["weight", "decision"]
    assert selector.ranking_[[3, 1, 0]].tolist() == [1, 2, 5]
    assert selector.scores_ == pytest.approx([0, 0.2, 0, 0.8, 0], abs=0.07)


def create_large_integer_columns():
    """Return features and a target that only `account` determines. As float64, its two values are equal."""
    y = np.arange(200) % 2
    return {"ratio": [0.5, 0.5, 1.5, 1.5] * 50, "account": (2**60 + y).tolist()}, y


@parametrize_selectors
@pytest.mark.parametrize("create_frame", [pl.DataFrame, pa.table])
def test_arrow_frame_keeps_large_integers_beside_floats(selector, create_frame):
    columns, y = create_large_integer_columns()
    X = create_frame(columns)
    fitted = selector().fit(X, y)
    assert fitted.get_feature_names_out().tolist() == ["account"]
    assert fitted.transform(X)[:, 0].tolist() == columns["account"]


@parametrize_selectors
@pytest.mark.parametrize("create_frame", [pl.DataFrame, pa.table])
def test_arrow_frame_keeps_column_types_in_transform(selector, create_frame):
    columns, y = create_large_integer_columns()
    columns |= {"label": ["p", "p", "q", None] * 50}
    X = create_frame({"constant": [1] * 200, **columns})
    fitted = selector(require=list(columns)).fit(X, y)

    polars_output = fitted.set_output(transform="polars").transform(X)
    assert polars_output.schema == {"ratio": pl.Float64, "account": pl.Int64, "label": pl.String}
    assert polars_output.to_dict(as_series=False) == columns
    pd.testing.assert_frame_equal(fitted.set_output(transform="pandas").transform(X), pd.DataFrame(columns))


@pytest.mark.parametrize("dtype", [pl.Object, pl.Int128])
def test_polars_types_without_arrow_equivalent_are_read(dtype):
    X = pl.DataFrame({"constant": [0.5] * 40, "code": pl.Series([1, 2] * 20, dtype=dtype)})
    assert get_selected_indices(ReductSelector().fit(X, pl.Series(["no", "yes"] * 20))) == [1]


def test_polars_transform_validates_feature_names():
    columns, y = create_large_integer_columns()
    X = pl.DataFrame(columns)
    with pytest.raises(ValueError, match="feature names should match"):
        ReductSelector().fit(X, y).transform(X.select("account", "ratio"))
