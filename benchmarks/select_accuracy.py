"""Test accuracy of the columns that `rsr select` chooses, and the bias of its reported score, by `protocol.py`.

Selections are cached in .bench/protocol until the source code of `select` changes. Peer rankings never expire.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np

import rsr
from benchmarks import protocol, rankers
from benchmarks.measure import print_header, print_row
from benchmarks.protocol import DECISION, TrainTestSplit, compute_cached, is_cached

TOP_COLUMN_COUNTS = (3, 5, 8)
SOURCES_BY_GROUP = {
    "classes, tuned on": protocol.TUNING_CLASSIFICATION,
    "classes, set aside": protocol.HOLDOUT_CLASSIFICATION,
    "numbers, tuned on": protocol.TUNING_REGRESSION,
    "numbers, set aside": protocol.HOLDOUT_REGRESSION,
}
NOISE_TABLE_COUNT = 10

type SplitsByGroup = dict[str, list[TrainTestSplit]]


def hash_source_files(*patterns: str) -> str:
    """Return the SHA-256 digest of the files in the rsr package that match the glob `patterns`."""
    paths = sorted(path for pattern in patterns for path in Path(rsr.__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


SELECT_SOURCE_HASH = hash_source_files("selection/*.py", "evaluation/*.py", "commands/select/*.py")


def compute_selection(split: TrainTestSplit) -> dict[str, Any]:
    """Return `selected`, `ranking` and `score` of `rsr.select` on the training rows of `split`. Cached."""

    def run_select() -> dict[str, Any]:
        result = rsr.select(split.train, DECISION, keep_ids=True)
        ranking = result.ranking[: rankers.MAX_EVALUATED_RANK]
        return {"selected": result.selected, "ranking": ranking, "score": result.score}

    return compute_cached(f"select {SELECT_SOURCE_HASH} {split.cache_key}", run_select)


def score_selection(split: TrainTestSplit) -> float:
    """Return the test score of the columns that `rsr.select` chooses on `split`."""
    return split.score_columns(compute_selection(split)["selected"])


def format_mean_percent(
    splits: Sequence[TrainTestSplit], compute_score: Callable[[TrainTestSplit], float], format_spec: str = ".1f"
) -> str:
    """Return the mean of `compute_score` over `splits` in percent, formatted with `format_spec`."""
    return format(100 * fmean(map(compute_score, splits)), format_spec)


def print_selection_scores(splits_by_group: SplitsByGroup) -> None:
    """Print the size and score of the default selection and of all columns, and the bias of the reported score."""
    headers = ("tables", "all columns", "their score", "selected", "their score", "share", "reported less that")
    print_header("`select` beside all columns: accuracy or R² on new rows, in percent", *headers)
    for group, splits in splits_by_group.items():
        column_count = geometric_mean(len(split.table.feature_names) for split in splits)
        selected_count = geometric_mean(max(len(compute_selection(split)["selected"]), 1) for split in splits)
        print_row(
            f"{len(splits) // protocol.SPLIT_COUNT} of {group}",
            f"{column_count:.1f}",
            format_mean_percent(splits, lambda split: split.score_columns(split.table.feature_names)),
            f"{selected_count:.1f}",
            format_mean_percent(splits, score_selection),
            f"{selected_count / column_count:.0%}",
            format_mean_percent(
                splits, lambda split: compute_selection(split)["score"] - score_selection(split), "+.1f"
            ),
        )


def format_top_scores(splits: Sequence[TrainTestSplit], rank_columns: Callable[[TrainTestSplit], list[str]]) -> str:
    """Return the mean score over `splits` of each of the `TOP_COLUMN_COUNTS` prefixes of `rank_columns`."""
    scores = [[split.score_columns(rank_columns(split)[:count]) for count in TOP_COLUMN_COUNTS] for split in splits]
    return " / ".join(f"{percent:.1f}" for percent in 100 * np.mean(scores, axis=0))


def build_peer_cache_key(ranker_name: str, splits: Sequence[TrainTestSplit]) -> str:
    return f"best few {ranker_name} {[split.cache_key for split in splits]}"


def compute_peer_scores(ranker_name: str, splits: Sequence[TrainTestSplit]) -> str:
    """Return `format_top_scores` of the ranker `ranker_name` on `splits`. Cached."""
    rank_columns = partial(rankers.compute_ranking, ranker_name)
    key = build_peer_cache_key(ranker_name, splits)
    return str(compute_cached(key, lambda: format_top_scores(splits, rank_columns)))


def print_ranking_scores(splits_by_group: SplitsByGroup) -> None:
    """Print the scores of the top columns of `select` and of each peer. A peer that is not cached shows "-"."""
    title = "The best 3, 5 and 8 columns of each ranking; the suite `select_peers` fills any gap"
    print_header(title, "ranking", *splits_by_group)
    groups = splits_by_group.values()
    select_cells = [format_top_scores(splits, lambda split: compute_selection(split)["ranking"]) for splits in groups]
    print_row("`select`", *select_cells)
    for name in rankers.RANKERS:
        peer_cells = [
            compute_peer_scores(name, splits) if is_cached(build_peer_cache_key(name, splits)) else "-"
            for splits in groups
        ]
        print_row(name, *peer_cells)


def select_on_noise(seed: int, k: int | None) -> list[float]:
    """Return the selected column count and the reported score of `rsr.select(k=k)` on the noise table `seed`."""

    def run_select() -> list[float]:
        features = np.random.default_rng(seed).normal(size=(80, 2000))
        result = rsr.select(np.c_[features, np.arange(80) % 2], k=k)
        return [len(result.selected), result.score]

    return list(compute_cached(f"noise {SELECT_SOURCE_HASH} {seed} {k}", run_select))


def print_noise_scores() -> None:
    """Print what `select` reports on tables whose decision is independent of all columns."""
    title = f"{NOISE_TABLE_COUNT} tables of 80 rows and 2,000 noise columns, where new rows give 50%"
    print_header(title, "size", "columns selected", "reported score")
    for k in (None, 3):
        selected_counts, scores = np.transpose([select_on_noise(seed, k) for seed in range(NOISE_TABLE_COUNT)])
        standard_error = scores.std(ddof=1) / np.sqrt(NOISE_TABLE_COUNT)
        score_text = f"{100 * scores.mean():.1f} ± {100 * standard_error:.1f}"
        print_row(f"`-k {k}`" if k else "its own", f"{selected_counts.mean():.1f}", score_text)


def print_reduct_scores(splits_by_group: SplitsByGroup) -> None:
    """Print the size and test accuracy of the default reduct for each classification group."""
    print_header("The default reduct on new rows", "tables", "columns", "accuracy")
    source_hash = hash_source_files("roughsets/**/*.py", "preprocessing/binning/*.py")

    def compute_reduct(split: TrainTestSplit) -> list[str]:
        key = f"reduce {source_hash} {split.cache_key}"
        return list(compute_cached(key, lambda: rsr.reduce(split.train, DECISION).reduct))

    for group, splits in splits_by_group.items():
        if not splits[0].table.is_regression:
            reduct_size = geometric_mean(max(len(compute_reduct(split)), 1) for split in splits)
            accuracy = format_mean_percent(splits, lambda split: split.score_columns(compute_reduct(split)))
            print_row(group, f"{reduct_size:.1f}", accuracy)


def load_splits(table_paths: list[Path]) -> SplitsByGroup:
    """Return the splits of each group that has a packaged table or one among `table_paths`."""
    splits_by_group = {}
    for group, sources in SOURCES_BY_GROUP.items():
        if tables := list(protocol.load_tables(sources, table_paths)):
            splits_by_group[group] = [split for table in tables for split in table.splits]
    return splits_by_group


def run_suite(table_paths: list[Path]) -> None:
    splits_by_group = load_splits(table_paths)
    print_selection_scores(splits_by_group)
    print_noise_scores()
    print_ranking_scores(splits_by_group)
    print_reduct_scores(splits_by_group)


def cache_peer_scores(table_paths: list[Path]) -> None:
    """Compute the peer scores that `run_suite` prints. The first run takes about half an hour."""
    for splits in load_splits(table_paths).values():
        for ranker_name in rankers.RANKERS:
            compute_peer_scores(ranker_name, splits)
