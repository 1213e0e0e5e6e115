"""Dask infers the same identifiers, missing-value tokens and case variants as the local backend."""

import numpy as np
import pandas as pd
import pytest
from dask_support import assert_same_as_local, write_csv

import rsr
from rsr.cluster import scheduling


@pytest.fixture(autouse=True)
def small_chunks(client, monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 56_000)


@pytest.mark.parametrize("row_count", [600, 6000])
def test_inference_matches_local(tmp_path, row_count):
    rng = np.random.default_rng(0)
    ranks = rng.permutation(row_count)
    levels = np.searchsorted([row_count // 20, row_count // 2], ranks)
    columns = {
        "n": range(row_count),
        "rank": ranks,
        "genotype": np.array(["AABB", "AaBb", "aabb"])[levels],
        "answer": rng.choice(["Yes", "yes", "no"], row_count),
        "region": np.array(["NA", "Europe", "Asia", "NaN"])[levels + (rng.random(row_count) < 0.01)],
    }
    result = assert_same_as_local(rsr.core, write_csv(tmp_path, pd.DataFrame(columns)))
    notes = " ".join(result.notes)
    assert result.table.ignored == ["n"]
    assert "'NA' in region" in notes
    assert "could change the result: genotype." in notes
    assert "in answer" in notes


def test_identifier_is_detected_despite_duplicate_rows(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"patient_id": range(4000), "a": rng.integers(2, size=4000), "y": rng.integers(2, size=4000)})
    path = write_csv(tmp_path, pd.concat([frame, frame]))
    assert assert_same_as_local(rsr.core, path).table.ignored == ["patient_id"]


def test_undeclared_counter_in_a_sorted_table_is_rejected(tmp_path):
    frame = pd.DataFrame({"specimen": range(6000), "a": [0, 1] * 3000, "y": np.repeat(["p", "q"], 3000)})
    with pytest.raises(rsr.InputError, match="sorted by class"):
        rsr.core(write_csv(tmp_path, frame), backend="dask")
