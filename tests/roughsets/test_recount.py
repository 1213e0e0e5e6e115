"""The independent group-by that verifies every result, and the chance dependency."""

import dataclasses
import itertools
import random
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest
from support import SAMPLES, run_cli

import rsr
from rsr.roughsets.engine.blocks import Blocks
from rsr.roughsets.recount import recount_blocks


def count_positive_rows(rows, classes):
    classes_by_row = defaultdict(set)
    for row, label in zip(rows, classes, strict=True):
        classes_by_row[row].add(label)
    return sum(len(classes_by_row[row]) == 1 for row in rows)


@pytest.mark.parametrize("seed", range(20))
def test_chance_dependency_is_the_mean_over_all_permutations(seed):
    rng = random.Random(seed)
    rows = [(rng.randrange(2), rng.randrange(2)) for _ in range(6)]
    classes = [rng.randrange(3) for _ in rows]
    recount = recount_blocks(np.array(rows).T, np.array(classes))
    assert recount.positive == count_positive_rows(rows, classes)
    dependencies = [count_positive_rows(rows, permuted) / len(rows) for permuted in itertools.permutations(classes)]
    assert recount.chance_dependency == pytest.approx(fmean(dependencies))


@pytest.mark.parametrize("seed", range(5))
def test_weights_equal_repeated_rows_and_keys_do_not_overflow(seed):
    rng = np.random.default_rng(seed)
    columns = rng.integers(0, 60_000, (9, 20)).take(rng.integers(0, 20, 60), axis=1)
    columns[-1] = rng.integers(0, 2, 60)
    classes = (rng.random(60) < 0.1).astype(np.uint8)
    weights = rng.integers(1, 200, 60)
    repeated_columns = columns.repeat(weights, axis=1)
    repeated_classes = classes.repeat(weights)
    recount = recount_blocks(repeated_columns, repeated_classes)
    assert recount_blocks(columns, classes, weights) == recount
    assert recount.positive == count_positive_rows(list(map(tuple, repeated_columns.T.tolist())), repeated_classes)


def test_large_blocks_are_pure_by_chance_if_only_one_row_has_another_class():
    classes = np.zeros(1000, np.uint8)
    classes[0] = 1
    assert recount_blocks([np.arange(1000) // 250], classes).chance_dependency == pytest.approx(0.75)


def test_recount_detects_an_engine_bug(monkeypatch):
    add_attributes = Blocks.add_attributes

    def add_attributes_and_drop_blocks(self, attributes):
        blocks = add_attributes(self, attributes)
        if len(blocks.attributes) < 2:
            return blocks
        return dataclasses.replace(blocks, rows=blocks.block_ids[:0], block_ids=blocks.block_ids[:0], block_count=0)

    monkeypatch.setattr(Blocks, "add_attributes", add_attributes_and_drop_blocks)
    with pytest.raises(AssertionError, match="recount"):
        rsr.reduce(SAMPLES / "loans.csv", method="entropy")


def test_reduct_of_noise_has_a_chance_warning(tmp_path):
    cells = np.random.default_rng(0).integers(0, 2, (300, 21))
    path = tmp_path / "noise.csv"
    np.savetxt(path, cells, "%d", ",", header=",".join(f"x{index}" for index in range(21)), comments="")
    result = rsr.reduce(path)
    assert result.dependency == 1
    assert result.chance_dependency > 0.9
    assert result.is_mostly_chance
    stdout = run_cli("reduce", path, "--quiet", "--report", tmp_path / "page.html").stdout
    assert stdout.startswith("These columns are no evidence")
    assert "rsr select" in " ".join(stdout.split())
    assert "no evidence" in (tmp_path / "page.html").read_text()


def test_real_dependency_has_no_chance_warning():
    result = rsr.reduce(SAMPLES / "loans.csv")
    assert 0 < result.chance_dependency < 0.5
    assert not result.is_mostly_chance
    assert "no evidence" not in run_cli("reduce", SAMPLES / "loans.csv").output


def test_singleton_blocks_have_chance_dependency_one():
    table = {"a": [n // 6 for n in range(36)], "b": [n % 6 for n in range(36)], "d": [n % 5 for n in range(36)]}
    assert rsr.reduce(table).chance_dependency == 1


@pytest.mark.parametrize("options", [{"missing": "any"}, {"method": "neighbourhood"}, {"method": "fuzzy"}], ids=str)
def test_chance_dependency_under_non_partition_relations(options):
    rng = np.random.default_rng(0)
    table = {f"x{index}": rng.choice([0, 1, 2, None], 200, p=[0.33, 0.33, 0.33, 0.01]) for index in range(14)}
    if "method" in options:
        table = {name: rng.integers(0, 3, 200) for name in table}
    assert rsr.reduce(table | {"d": rng.integers(0, 2, 200)}, **options).is_mostly_chance
    dependent_table = table | {"x0": np.arange(200) % 2, "d": np.arange(200) % 2}
    assert rsr.reduce(dependent_table, **options).chance_dependency == 0
