"""Feature selectors for scikit-learn, based on `rsr.reduce` and `rsr.select`."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
lazy from sklearn.base import BaseEstimator
lazy from sklearn.feature_selection import SelectorMixin
lazy from sklearn.utils import _safe_indexing, check_array
lazy from sklearn.utils._set_output import _get_output_config
lazy from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from rsr.base.arrays import BoolArray
from rsr.base.errors import InputError, UsageError, import_extra
from rsr.commands.reduce.api import reduce
from rsr.commands.select.api import select
from rsr.io.column_names import deduplicate_names
from rsr.io.limits import compute_max_sparse_rows, create_sparse_limit_error
from rsr.roughsets.methods import DEFAULT_METHOD, get_method

import_extra("sklearn", "sklearn", "rsr.sklearn")

type Features = str | int | Sequence[str | int] | Sequence[bool] | None
type RandomState = int | np.random.RandomState | np.random.Generator | None

# The rsr options whose values refer to features.
_FEATURE_LIST_OPTIONS = ("only", "ignore", "nominal", "require")
_SINGLE_FEATURE_OPTIONS = ("weight", "group", "certainty")
_FEATURE_MAPPING_OPTIONS = ("cost", "cuts", "na")

_NON_ARROW_TYPES = ("Object", "Int128", "UInt128")  # Polars data types that Arrow cannot import


class ChanceWarning(UserWarning):
    """The features of a reduct would reach most of their dependency on a shuffled target."""


class _FitInput:
    """The arguments of `fit`, converted to the named `columns` and the `options` that rsr takes."""

    def __init__(self, X: Any, y: Any, input_names: Sequence[str], options: Mapping[str, Any]) -> None:
        self._input_names = list(input_names)
        column_names = deduplicate_names([*input_names, "decision", "weight", "group"])
        *self.feature_names, self.target_name, weight_name, group_name = column_names
        self._column_name_by_role = {"weight": weight_name, "group": group_name}
        self.y = y
        self.columns = dict(zip(self.feature_names, _split_columns(X), strict=True))
        self.columns[self.target_name] = y
        self.options = {name: self._convert_option(name, value) for name, value in options.items() if value is not None}

    def mark_target_nominal(self) -> None:
        self.options["nominal"] = [*self.options.get("nominal", []), self.target_name]

    def add_weights(self, sample_weight: Any) -> None:
        weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
        if (weights < 0).any() or not weights.any():
            cause = f"sample_weight ranges from {weights.min():g} to {weights.max():g}"
            raise InputError(cause, "Pass non-negative weights, with at least one weight above zero.")
        self.add_role_column("weight", "sample_weight", weights)

    def add_role_column(self, role: str, argument_name: str, values: Any) -> None:
        """Add `values`, the `fit` argument `argument_name`, as a column, and set the option `role` to its name."""
        if role in self.options:
            raise UsageError(f"Pass {argument_name} or the option {role!r}, not both.")
        if np.shape(values) != self.y.shape:
            cause = f"{argument_name} has shape {np.shape(values)}, but y has shape {self.y.shape}"
            raise InputError(cause, "Pass one value per sample.")
        column_name = self._column_name_by_role[role]
        self.options[role] = column_name
        self.columns[column_name] = np.asarray(values)

    def _convert_option(self, option: str, value: Any) -> Any:
        """Return `value` with its features replaced by column names, because positions in rsr are 1-based."""
        if option in _FEATURE_LIST_OPTIONS:
            return self._resolve_features(option, value)
        if option in _SINGLE_FEATURE_OPTIONS:
            return self._resolve_feature(option, value)
        if option in _FEATURE_MAPPING_OPTIONS and isinstance(value, Mapping):
            return {self._resolve_feature(option, feature): setting for feature, setting in value.items()}
        return value

    def _resolve_features(self, option: str, features: Any) -> list[str]:
        """Return the column names of `features`: one feature, a sequence of features, or a boolean mask."""
        is_scalar = isinstance(features, str) or np.ndim(features) == 0
        items = [features] if is_scalar else list(features)
        is_mask = bool(items) and all(isinstance(item, bool | np.bool_) for item in items)
        if not is_mask:
            return [self._resolve_feature(option, item) for item in items]
        feature_count = len(self.feature_names)
        if len(items) != feature_count:
            raise UsageError(f"The mask {option} has {len(items)} entries, but X has {feature_count} features.")
        return list(compress(self.feature_names, items))

    def _resolve_feature(self, option: str, feature: Any) -> str:
        """Return the column name of `feature`, a name or a 0-based index."""
        feature_count = len(self.feature_names)
        if isinstance(feature, str):
            if feature in self._input_names:
                return self.feature_names[self._input_names.index(feature)]
            contains_position = any(part.strip().isdecimal() for part in feature.split(","))
            if not contains_position:
                return feature  # `ColumnResolver` accepts other spellings, or suggests a name.
        is_index = isinstance(feature, Integral) and not isinstance(feature, bool)
        if is_index and -feature_count <= int(feature) < feature_count:
            return self.feature_names[int(feature)]
        raise UsageError(f"{option} takes feature names or indices from 0 to {feature_count - 1}, not {feature!r}.")


def _is_arrow_frame(X: Any) -> bool:
    """Return whether `X` is a Polars DataFrame or an Arrow table."""
    return hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns") and not hasattr(X, "iloc")


def _split_columns(X: Any) -> list[Any]:
    """Return the columns of a data frame, a sparse matrix or an array."""
    if hasattr(X, "iloc"):
        return [column for _, column in X.items()]
    if _is_arrow_frame(X):
        columns = X.iter_columns() if hasattr(X, "iter_columns") else X.columns
        return [
            column.to_list() if str(getattr(column, "dtype", "")) in _NON_ARROW_TYPES else column for column in columns
        ]
    if hasattr(X, "toarray"):
        row_count, column_count = X.shape
        if row_count > compute_max_sparse_rows(column_count, X.data.nbytes):
            raise create_sparse_limit_error(column_count, X.data.nbytes, "X")
        if np.isin(X.data, np.arange(256)).all():  # Then a dense cell takes one byte instead of eight.
            X = X.astype(np.uint8)
        X = X.toarray(order="F")
    return list(np.asfortranarray(X).T)


def _derive_seed(random_state: RandomState) -> int | None:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    return random_state


def _has_fractional_values(y: Any) -> bool:
    return y.dtype.kind == "f" and bool((y % 1 > 0).any())


def _is_regression_target(y: Any) -> bool:
    """Return whether `y` holds floats, or integers with mostly rare values, such as prices."""
    if y.dtype.kind in "iu":
        return len(np.unique(y)) ** 2 > 2 * len(y)
    return bool(y.dtype.kind == "f")


class _BaseSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    support_: BoolArray

    def _build_fit_input(self, X: Any, y: Any, sample_weight: Any, min_rows: int = 1) -> _FitInput:
        is_data_frame = hasattr(X, "iloc") or _is_arrow_frame(X)
        X, y = validate_data(
            self,
            X,
            y,
            skip_check_array=is_data_frame,  # Conversion to one array would lose the column types.
            dtype=None,
            ensure_all_finite=False,
            accept_sparse="csc",
            ensure_min_samples=min_rows,
        )
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        input_names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        options = self.get_params()
        del options["random_state"]
        options |= options.pop("options") or {}
        fit_input = _FitInput(X, y, input_names, options)
        if sample_weight is not None:
            fit_input.add_weights(sample_weight)
        return fit_input

    def transform(self, X: Any) -> Any:
        """Return the selected features of `X`. With a DataFrame output (`set_output`), they keep their data types."""
        # SelectorMixin converts all columns of any frame but pandas to a single array before it selects.
        if not _is_arrow_frame(X) or not self.get_support().any():
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        selected = _safe_indexing(X, self.get_support(indices=True), axis=1)
        output_container = _get_output_config("transform", estimator=self)["dense"]
        if output_container == "default":
            return np.asarray(selected)
        return selected.to_pandas() if output_container == "pandas" else selected

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        for tag_name in ("allow_nan", "string", "categorical", "sparse"):
            setattr(tags.input_tags, tag_name, True)
        return tags


class ReductSelector(_BaseSelector):
    """Select the features of a reduct. `transform` returns their original values, not their bins.

    The parameters are those of `rsr.reduce`; `random_state` is its `seed`, and `options` holds any others.
    Features are given by name, by 0-based index or as a boolean mask. `fit` stores the `Reduction` in `result_`.

    >>> X, y = [[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5, [0, 1, 1, 0] * 5
    >>> ReductSelector().fit(X, y).get_support().tolist()
    [True, True, False]
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        *,
        bins: str | int | None = None,
        binning: str | None = None,
        nominal: Features = None,
        missing: str = "value",
        keep_ids: bool | None = None,
        epsilon: float | None = None,
        require: Features = None,
        radius: float | None = None,
        time_limit: float | None = None,
        random_state: RandomState = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.bins = bins
        self.binning = binning
        self.nominal = nominal
        self.missing = missing
        self.keep_ids = keep_ids
        self.epsilon = epsilon
        self.require = require
        self.radius = radius
        self.time_limit = time_limit
        self.random_state = random_state
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> ReductSelector:
        """Find a reduct of `X` for the target `y`. Each row counts `sample_weight` times."""
        fit_input = self._build_fit_input(X, y, sample_weight)
        if not _has_fractional_values(fit_input.y):
            fit_input.mark_target_nominal()
        if get_method(self.method).has_parameter("seed"):
            fit_input.options.setdefault("seed", _derive_seed(self.random_state))
        self.result_ = reduce(fit_input.columns, fit_input.target_name, **fit_input.options)
        self.support_ = np.isin(fit_input.feature_names, self.result_.reduct)
        if self.result_.is_mostly_chance:
            message = (
                "The selected features are no evidence of what predicts new rows: even a shuffled target would get "
                f"a dependency of {self.result_.chance_dependency:.2f} on them. "
                "To find features that predict, use PredictiveSelector (rsr select)."
            )
            warnings.warn(message, ChanceWarning, stacklevel=2)
        return self


class PredictiveSelector(_BaseSelector):
    """Select the features that predict the target on held-out rows: `k`, or the fewest that preserve the score.

    The parameters are those of `rsr.select`; `random_state` is its `seed`, and `options` holds any others.
    Features are given by name, by 0-based index or as a boolean mask.

    Attributes:
        ranking_: The rank of each feature: 1 for the most useful, 2 for the next, and so on.
        scores_: The fraction of the target's variance that each feature explains, after those ranked before it.
        result_: The result of `rsr.select`, with the held-out `score`.

    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1]] * 25
    >>> selector = PredictiveSelector().fit(X, ["no", "no", "yes", "yes"] * 25)
    >>> selector.get_support().tolist(), selector.ranking_.tolist()
    ([False, True], [2, 1])
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        require: Features = None,
        nominal: Features = None,
        missing: str = "value",
        keep_ids: bool | None = None,
        random_state: RandomState = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.k = k
        self.require = require
        self.nominal = nominal
        self.missing = missing
        self.keep_ids = keep_ids
        self.random_state = random_state
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> PredictiveSelector:
        """Select features of `X` for the target `y`. Rows with the same value in `groups` are held out together."""
        fit_input = self._build_fit_input(X, y, sample_weight, min_rows=2)
        if groups is not None:
            fit_input.add_role_column("group", "groups", groups)
        if not _is_regression_target(fit_input.y):
            fit_input.mark_target_nominal()
        fit_input.options.setdefault("seed", _derive_seed(self.random_state))
        self.result_ = select(fit_input.columns, fit_input.target_name, **fit_input.options)

        self.support_ = np.isin(fit_input.feature_names, self.result_.selected)
        # Excluded features, such as identifiers, rank last.
        ranked_names = dict.fromkeys([*self.result_.ranking, *fit_input.feature_names])
        ranks = {name: rank for rank, name in enumerate(ranked_names, 1)}
        self.ranking_ = np.array([ranks[name] for name in fit_input.feature_names])
        self.scores_ = np.array([self.result_.importance.get(name, 0.0) for name in fit_input.feature_names])
        return self
