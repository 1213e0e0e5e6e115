"""Each query of `RemoteBlocks` against the local engine, with limits so low that every execution strategy runs."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from rsr.cluster import recount, scheduling
from rsr.cluster.engine import sharding
from rsr.cluster.engine.blocks import RemoteBlocks
from rsr.cluster.engine.queries import BlockQuery
from rsr.cluster.engine.sharding import ShardedTable, Sharding
from rsr.cluster.engine.shards import Shard
from rsr.roughsets.engine.blocks import Universe
from rsr.roughsets.engine.partition import create_distinct_row_blocks
from rsr.roughsets.measures import compute_conditional_entropy
from rsr.roughsets.recount import compute_group_keys

CARDINALITIES = [2, 2, 3, 3, 4, 1, 9, 200]
ALL_ATTRIBUTES = tuple(range(len(CARDINALITIES)))
CLASS_COUNT = 3
ROW_COUNT = 900


def generate_skewed_table(seed):
    """Return codes and noisy classes. The columns are skewed, and a third of the rows duplicate the first row."""
    rng = np.random.default_rng(seed)
    columns = [rng.random(ROW_COUNT) ** rng.integers(1, 5) * cardinality for cardinality in CARDINALITIES]
    codes = np.array(columns).astype(np.uint8)
    codes[:, rng.random(ROW_COUNT) < 0.33] = codes[:, :1]
    classes = (codes[0] + codes[2] * codes[4]) % CLASS_COUNT
    is_noise = rng.random(ROW_COUNT) < rng.choice([0, 0.003, 0.1])
    return codes, np.where(is_noise, rng.integers(0, CLASS_COUNT, ROW_COUNT), classes).astype(np.uint8)


def create_sharded_table(client, codes, classes, shard_count, weights=None):
    cluster = scheduling.Cluster(client)
    row_indices = np.arange(ROW_COUNT, dtype=np.uint32)
    indices_by_shard = np.array_split(row_indices, shard_count)
    shards = cluster.map_round_robin(Shard(codes, row_indices, classes, weights).take_rows, indices_by_shard)
    return ShardedTable(cluster, CARDINALITIES, Sharding(shards), list(map(len, indices_by_shard)))


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 8000)
    monkeypatch.setattr(scheduling, "MAX_INPUT_BYTES", 8000)
    monkeypatch.setattr(sharding, "MAX_CLIENT_CELLS", -1)
    monkeypatch.setattr(sharding, "_SAMPLE_ROWS_PER_SHARD", (60, 60))
    monkeypatch.setattr(sharding, "_MAX_UNSHUFFLED_COUNTS", 50)
    monkeypatch.setattr(sharding, "_MAX_UNSHUFFLED_BLOCKS", 2)


def assert_equal_granulations(remote, local):
    assert remote.boundary_weight == local.boundary_weight
    assert remote.active_row_count == local.active_row_count

    remote_sample = remote.subsample_rows(3)
    local_sample = local.subsample_rows(3)
    assert remote_sample.boundary_weight == local_sample.boundary_weight
    assert remote_sample.find_conflicts(7).pairs.tolist() == local_sample.find_conflicts(7).pairs.tolist()

    for actual, expected in zip(remote.find_conflicts(7), local.find_conflicts(7), strict=True):
        assert actual.tolist() == expected.tolist()
    if candidates := [attribute for attribute in ALL_ATTRIBUTES if attribute not in local.attributes]:
        expected_scores = local.score_candidates(compute_conditional_entropy, candidates)
        assert remote.score_candidates(compute_conditional_entropy, candidates) == pytest.approx(expected_scores)


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize(
    ("seed", "goal", "is_weighted", "max_client_cells"),
    [
        (0, "all conflicts", False, -1),
        (1, "resolvable conflicts", False, 2000),
        (2, "keys", False, -1),
        (3, "all conflicts", True, 2000),
        (4, "resolvable conflicts", True, -1),
        (5, "keys", True, 2000),
    ],
)
def test_queries_match_local(client, monkeypatch, seed, goal, is_weighted, max_client_cells):
    monkeypatch.setattr(sharding, "MAX_CLIENT_CELLS", max_client_cells)
    codes, classes = generate_skewed_table(seed)
    rng = np.random.default_rng(seed)
    weights = rng.choice([1, 2, 1000], ROW_COUNT) if is_weighted else None
    if goal == "keys":
        table = create_sharded_table(client, codes, None, 3, weights).deduplicate_rows()
        remote = RemoteBlocks(table, BlockQuery(CARDINALITIES, 0, distinct_weights=table.find_distinct_weights()))
        local = create_distinct_row_blocks(codes, CARDINALITIES, weights)
    else:
        table = create_sharded_table(client, codes, classes, rng.choice([1, 4, 19]), weights)
        remote = RemoteBlocks(table, BlockQuery(CARDINALITIES, CLASS_COUNT))
        local = Universe(codes, CARDINALITIES, classes, weights).create_blocks()
    if goal == "resolvable conflicts":
        remote = remote.drop_unresolvable_conflicts(remote.add_attributes(ALL_ATTRIBUTES))
        local = local.drop_unresolvable_conflicts(local.add_attributes(ALL_ATTRIBUTES))

    for attributes in np.split(rng.permutation(ALL_ATTRIBUTES), [0, 1, 3, 5, 7]):
        remote = remote.add_attributes(attributes.tolist())
        local = local.add_attributes(attributes.tolist())
        assert_equal_granulations(remote, local)


@pytest.mark.usefixtures("low_limits")
def test_shuffle_balances_shards_despite_hot_keys(client):
    codes, classes = generate_skewed_table(0)
    codes[3] = codes[2]  # A redundant key attribute does not improve the balance.
    table = create_sharded_table(client, codes, classes, 4)
    for attributes in ((2, 3, 6), ALL_ATTRIBUTES):
        shuffled = table.select_sharding(BlockQuery(CARDINALITIES, CLASS_COUNT, attributes), value_count=10**9)
        row_counts = list(map(len, table.cluster.gather_results(shuffled.shards)))
        assert shuffled.hot_key_count > 0
        assert sum(row_counts) == ROW_COUNT
        assert max(row_counts) < ROW_COUNT / 3


def test_subsets_of_cached_counts_need_no_pass(client, monkeypatch):
    monkeypatch.setattr(sharding, "MAX_CLIENT_CELLS", -1)
    codes, classes = generate_skewed_table(1)
    table = create_sharded_table(client, codes, classes, 4)
    remote = RemoteBlocks(table, BlockQuery(CARDINALITIES, CLASS_COUNT))
    local = Universe(codes, CARDINALITIES, classes).create_blocks()
    assert remote.add_attributes([4, 0, 6, 2]).boundary_weight == local.add_attributes([4, 0, 6, 2]).boundary_weight
    remote.add_attributes([4, 0, 6]).score_candidates(compute_conditional_entropy, [3, 2])

    initial_pass_count = table.cluster.pass_count
    for subset in ([0, 2, 4], [2, 0], [6], [2, 6, 4], [3, 0], [4, 0, 6, 3]):
        assert remote.add_attributes(subset).boundary_weight == local.add_attributes(subset).boundary_weight
    assert table.cluster.pass_count == initial_pass_count


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize(("has_decision", "is_weighted"), [(True, False), (True, True), (False, False)])
def test_recount_matches_a_python_group_by(client, has_decision, is_weighted):
    codes, classes = generate_skewed_table(0)
    weights = np.arange(ROW_COUNT) % 7 + 1 if is_weighted else None
    table = create_sharded_table(client, codes, classes if has_decision else None, 3, weights)
    for attributes in [(), (0, 2, 4), (1, 6, 7), ALL_ATTRIBUTES]:
        block_weights = Counter()
        class_weights = Counter()
        block_outcomes = defaultdict(set)
        for row_index, row in enumerate(codes.T.tolist()):
            block = tuple(row[attribute] for attribute in attributes)
            weight = 1 if weights is None else int(weights[row_index])
            block_weights[block] += weight
            class_weights[classes[row_index]] += weight
            block_outcomes[block].add(classes[row_index] if has_decision else tuple(row))
        pure_blocks = [block for block, outcomes in block_outcomes.items() if len(outcomes) == 1]

        actual = recount.recount_shards(table.cluster, table.unkeyed.shards, attributes)
        assert actual.positive == sum(block_weights[block] for block in pure_blocks)
        assert actual.block_sizes == Counter(block_weights.values())
        assert actual.class_sizes == (class_weights if has_decision else Counter())


@pytest.mark.usefixtures("low_limits")
def test_recount_tasks_stay_smaller_than_the_largest_block(client, monkeypatch):
    """One block has a third of the rows. The workers run in this process, so the patch applies to their tasks."""
    codes, classes = generate_skewed_table(0)
    table = create_sharded_table(client, codes, classes, 6)
    task_row_counts = []

    def record_row_count(columns, row_count):
        task_row_counts.append(row_count)
        return compute_group_keys(columns, row_count)

    monkeypatch.setattr(recount, "compute_group_keys", record_row_count)
    assert recount.recount_shards(table.cluster, table.unkeyed.shards, ALL_ATTRIBUTES).total_weight == ROW_COUNT
    assert 0 < max(task_row_counts) <= ROW_COUNT / 4
