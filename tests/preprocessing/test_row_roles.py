"""Weight and group columns, which annotate rows and are not candidate attributes."""

import numpy as np
import pytest

import rsr
from rsr.base.options import MethodParameters, ReadOptions
from rsr.pipeline.loading import load_dataset


def get_encodings(dataset):
    return [attribute.encoding for attribute in dataset.binned.attributes]


def test_zero_weight_row_is_excluded():
    table = {"a": [0, 1, 1, 0], "n": [2, 0, 3, 1], "d": ["x", "x", "y", "x"]}
    dataset = load_dataset(table, ReadOptions(), MethodParameters(weight="n"))
    assert dataset.weights.tolist() == [2, 3, 1]
    assert dataset.source_rows.tolist() == [0, 2, 3]
    assert "Left out 1 row with weight 0." in dataset.notes


def test_negative_weight_is_rejected():
    with pytest.raises(rsr.InputError, match="'-1' where a weight"):
        load_dataset({"a": [0, 1], "n": [2, -1], "d": [0, 1]}, ReadOptions(), MethodParameters(weight="n"))


@pytest.mark.parametrize("binning", [None, "frequency", "mdl", "discernibility"])
@pytest.mark.parametrize("seed", range(3))
def test_frequency_weights_give_same_encodings_as_repeated_rows(binning, seed):
    random = np.random.default_rng(seed)
    skewed_numbers = random.lognormal(0, 2, 60).round(2)
    table = {
        "x": np.where(random.random(60) < 0.1, np.nan, skewed_numbers),
        "y": random.normal(size=60).round(1),
        "town": np.array([f"town {letter}{index}" for index, letter in enumerate("abc" * 20)]),
        "d": (skewed_numbers > 1) ^ (random.random(60) < 0.2),
    }
    weights = random.integers(0, 9, 60) ** 2
    options = ReadOptions(binning=binning, missing="mode")
    weighted = load_dataset({"n": weights, **table}, options, MethodParameters(weight="n"))
    repeated = load_dataset({name: cells.repeat(weights) for name, cells in table.items()}, options)
    assert weighted.binned.weights_are_counts
    assert get_encodings(weighted) == get_encodings(repeated)


def test_output_files_include_weight_column(tmp_path):
    table = {"n": [2, 0.5, 3], "a": [0, 1, 1], "b": [0, 0, 0], "d": ["x", "y", "y"]}
    reduction = rsr.reduce(table, weight="n", output=tmp_path / "reduced.csv")
    rsr.apply(reduction, table, tmp_path / "applied.csv")
    expected = "a,n,d\n0,2,x\n1,0.5,y\n1,3,y\n"
    assert (tmp_path / "reduced.csv").read_text() == expected
    assert (tmp_path / "applied.csv").read_text() == expected


def test_group_column_is_encoded_and_is_not_a_candidate():
    table = {"patient": ["p1", "p2", "p1", None, None], "a": [0, 1, 0, 1, 0], "d": [0, 1, 0, 1, 0]}
    dataset = load_dataset(table, ReadOptions(), MethodParameters(group="patient"))
    assert dataset.groups.tolist() == [0, 1, 0, 2, 2]
    assert dataset.names == ["a"]
    assert dataset.take_rows(np.array([2, 3])).groups.tolist() == [0, 2]
