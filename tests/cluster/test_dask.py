"""End-to-end comparisons of the Dask backend with the local one. Every cluster listens on loopback only."""

import contextlib
import json
import operator
import socket
import subprocess
import sys
import time

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import psutil
import pytest
from dask_support import IN_PROCESS_OPTIONS, LOANS_PATH, LOOPBACK_OPTIONS, assert_same_as_local, write_csv
from support import SAMPLES, run_cli, run_cli_json

import rsr
from rsr.base import progress
from rsr.cluster import connection, scheduling, shuffle, watchdog
from rsr.cluster.engine import executor, sharding

POLL_INTERVAL_SECONDS = 0.05
ALL_METHODS = ["minimum", "positive-region", "backward", "entropy", "discernibility"]
# The slow strategies run only two methods each, because test_dask_blocks.py covers every query on them.
METHODS_BY_STRATEGY = {
    "counts": ALL_METHODS,
    "shuffles": ["entropy", "discernibility"],
    "hot keys": ["minimum", "backward"],
    "client": ALL_METHODS,
}


@pytest.fixture(params=METHODS_BY_STRATEGY)
def execution_strategy(request, client, monkeypatch):
    """Lower the size limits, so that a small table uses one of the strategies for large tables."""
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 15_000)
    monkeypatch.setattr(sharding, "MAX_CLIENT_CELLS", 8000 if request.param == "client" else -1)
    if request.param in ("shuffles", "hot keys"):
        monkeypatch.setattr(sharding, "_MAX_UNSHUFFLED_COUNTS", 0)
        monkeypatch.setattr(sharding, "_MAX_UNSHUFFLED_BLOCKS", 0)
    if request.param == "hot keys":
        monkeypatch.setattr(scheduling, "MAX_INPUT_BYTES", 7200)


@pytest.fixture(scope="module")
def inconsistent_path(tmp_path_factory):
    """An inconsistent table with missing decisions, case variants, multiline cells and an identifier."""
    rng = np.random.default_rng(0)
    row_count = 700
    frame = pd.DataFrame(rng.integers(0, 2, (row_count, 5)), columns=list("abcef"))
    frame["id"] = range(1, row_count + 1)
    frame["xor"] = frame["a"] ^ frame["b"]
    frame["x"] = np.where(rng.random(row_count) < 0.05, np.nan, rng.random(row_count).round(3))
    frame["note"] = rng.choice(["Fine", "fine", "two\nlines", 'a "b"'], row_count)
    is_noise = rng.random(row_count) < 0.1
    frame["d"] = np.where(is_noise, rng.choice(["0", "1", "?"], row_count), frame["xor"].astype(str))
    return write_csv(tmp_path_factory.mktemp("inconsistent"), frame)


@pytest.mark.parametrize(
    ("execution_strategy", "method"),
    [(strategy, method) for strategy, methods in METHODS_BY_STRATEGY.items() for method in methods],
    indirect=["execution_strategy"],
)
def test_reduce_matches_local(execution_strategy, inconsistent_path, method):
    result = assert_same_as_local(rsr.reduce, inconsistent_path, method=method)
    assert result.full_dependency < 1


@pytest.mark.usefixtures("execution_strategy")
def test_core_check_and_keys_match_local(inconsistent_path):
    assert_same_as_local(rsr.core, inconsistent_path, missing="drop", binning="frequency")
    assert assert_same_as_local(rsr.check, inconsistent_path, reduct="a,c").conflicts
    assert assert_same_as_local(rsr.check, inconsistent_path, reduct="a,c", no_decision=True).conflicts
    assert_same_as_local(rsr.reduce, inconsistent_path, no_decision=True, ignore="x,note,e,f", missing="mode")
    assert_same_as_local(rsr.check, LOANS_PATH, result=rsr.reduce(SAMPLES / "loans-new.csv"))


@pytest.mark.usefixtures("execution_strategy")
@pytest.mark.parametrize("partition_count", [1, 2, 7])
def test_conflicts_across_partitions_are_detected(partition_count):
    frame = pd.DataFrame({"a": [0, 1] * 10, "b": [0] * 10 + [1] * 10, "d": [0, 1] * 5 + [1, 0] * 5})
    result = assert_same_as_local(rsr.reduce, dd.from_pandas(frame, partition_count), frame)
    assert result.reduct == ["a", "b"]


def corrupt_class_counts(monkeypatch):
    """Merge two classes in the counts of each query, so that mixed blocks appear pure."""
    run_query = executor.QueryExecutor._run_query

    def run_corrupted_query(*arguments):
        result = run_query(*arguments)
        for counts in result.counts:
            counts[:, 0] += counts[:, 1]
            counts[:, 1] = 0
        return result

    monkeypatch.setattr(executor.QueryExecutor, "_run_query", run_corrupted_query)


def drop_shuffled_rows(monkeypatch):
    """Force shuffles, and make each of them return empty shards."""
    monkeypatch.setattr(sharding, "_MAX_UNSHUFFLED_COUNTS", 8)
    monkeypatch.setattr(sharding, "_MAX_UNSHUFFLED_BLOCKS", 0)
    monkeypatch.setattr(sharding, "merge_shards", lambda shard, *_: shard.take_rows(np.arange(0)))


@pytest.mark.parametrize("inject_fault", [corrupt_class_counts, drop_shuffled_rows])
def test_recount_rejects_a_search_with_wrong_counts(client, inconsistent_path, monkeypatch, inject_fault):
    monkeypatch.setattr(sharding, "MAX_CLIENT_CELLS", -1)
    inject_fault(monkeypatch)
    with pytest.raises(AssertionError, match="recount"):
        rsr.reduce(inconsistent_path, method="entropy", backend="dask")


def test_multistage_shuffle_matches_local(client, monkeypatch):
    monkeypatch.setattr(shuffle, "_MAX_FAN_OUT", 8)
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 2000)
    assert_same_as_local(rsr.core, LOANS_PATH)


def test_high_cardinality_columns_get_the_local_bins_and_roles(client, monkeypatch, tmp_path):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 100_000)
    rng = np.random.default_rng(0)
    row_count = 6000
    frame = pd.DataFrame({"n": range(500, 500 + row_count)})
    frame["name"] = [f"p{index}" for index in range(row_count)]
    frame["x"] = rng.normal(size=row_count)
    frame["income"] = rng.integers(0, 10**7, row_count)
    frame["day"] = pd.date_range("2001-01-01", periods=row_count).strftime("%d/%m/%Y")
    frame["d"] = frame["x"] > 0
    frame.loc[5900, "x"] = None
    path = write_csv(tmp_path, frame)

    assert assert_same_as_local(rsr.core, path).table.ignored == ["n", "name"]
    assert_same_as_local(rsr.core, path, missing="drop")
    with pytest.raises(rsr.InputError, match="too many distinct values"):
        rsr.core(path, backend="dask", keep_ids=True)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_multiple_input_files_give_one_output_file(client, tmp_path, suffix):
    frame = pd.read_csv(LOANS_PATH, dtype={"age": "Int64"})
    write_frame = pd.DataFrame.to_parquet if suffix == "parquet" else pd.DataFrame.to_csv
    read_frame = pd.read_parquet if suffix == "parquet" else pd.read_csv
    input_directory = tmp_path / "parts"
    input_directory.mkdir()
    for index, start in enumerate(range(0, len(frame), 50)):
        write_frame(frame[start : start + 50], input_directory / f"part.{index}.{suffix}", index=False)
    assert_same_as_local(rsr.core, input_directory, LOANS_PATH)

    output_path = tmp_path / f"out.{suffix}"
    rsr.reduce(f"{input_directory}/part.*", backend="dask", output=output_path)
    expected = frame[["income", "history", "employment", "collateral", "approved"]]
    assert read_frame(output_path).astype(str).equals(expected.astype(str))
    with pytest.raises(rsr.UsageError, match="is an input"):
        rsr.reduce(input_directory, backend="dask", output=input_directory / f"part.3.{suffix}")


@pytest.mark.parametrize(
    ("replacement", "message"), [("L0500,1,", "found 12 fields"), ("L0500,about ", "holds numbers")]
)
def test_invalid_row_error_has_the_line_number(client, monkeypatch, write, replacement, message):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 9000)
    path = write(LOANS_PATH.read_text().replace("L0500,", replacement))
    result = run_cli("reduce", path, "--backend", "dask")
    assert result.exit_code == 3
    assert "line 501: " in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(("old", "new"), [("\n", "\r"), ("L0300,", "L" * 30_000 + ",")], ids=["CR", "long cell"])
def test_byte_range_without_a_line_feed_is_read(client, monkeypatch, write, old, new):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 9000)
    path = write(LOANS_PATH.read_text().replace(old, new))
    assert assert_same_as_local(rsr.core, path).table.rows == 600


def test_unreachable_scheduler_is_an_input_error(monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        _, port = unused_socket.getsockname()
        result = run_cli("core", LOANS_PATH, "--backend", "dask", "--scheduler", f"tcp://127.0.0.1:{port}")
    assert result.exit_code == 3
    assert "cannot connect to a Dask cluster" in result.stderr


def test_permanently_paused_worker_times_out(monkeypatch):
    monkeypatch.setattr(watchdog, "WORKER_TIMEOUT_SECONDS", 0.5)
    with distributed.Client(n_workers=1, memory_limit="10MB", **IN_PROCESS_OPTIONS) as client:
        while not any(worker["status"] == "paused" for worker in client.scheduler_info()["workers"].values()):
            time.sleep(POLL_INTERVAL_SECONDS)
        with pytest.raises(rsr.InputError, match="memory is full"):
            rsr.core(LOANS_PATH, backend="dask")


def test_worker_with_minimum_memory_accepts_large_inputs():
    """Such a worker overstates result sizes, and Dask rejects a task whose inputs appear to exceed the memory limit."""
    with distributed.Client(n_workers=1, threads_per_worker=1, memory_limit="300MB", **LOOPBACK_OPTIONS) as client:
        cluster = scheduling.Cluster(client)
        futures = cluster.map_round_robin(bytes, [3 * cluster.max_input_bytes] * 2)
        assert cluster.gather_results([cluster.submit_task(operator.eq, *futures)]) == [True]
        reported_sizes = client.nbytes([future.key for future in futures])
        assert sum(reported_sizes.values()) > 15 * cluster.max_input_bytes


def test_progress_reports_the_step_and_one_pass_number(inconsistent_path, client, monkeypatch):
    monkeypatch.setattr(sharding, "MAX_CLIENT_CELLS", -1)
    activities = set()
    with progress.listen_to_progress(lambda activity, _: activities.add(activity)):
        rsr.reduce(inconsistent_path, method="entropy", backend="dask")
    steps_with_passes = {activity.partition(" (pass ")[0] for activity in activities if " (pass " in activity}
    assert {"Reading the table", "Choosing attribute 2"} <= steps_with_passes
    assert not any("pass" in activity.partition(" (pass ")[2] for activity in activities)


def test_search_recovers_from_a_killed_worker(inconsistent_path, monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 9000)
    monkeypatch.setattr(sharding, "MAX_CLIENT_CELLS", -1)
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK_OPTIONS) as cluster:
        processes_to_kill = [psutil.Process(cluster.workers[0].pid)]

        def kill_worker(activity, _):
            if activity == "Choosing attribute 3" and processes_to_kill:
                processes_to_kill.pop().kill()

        with progress.listen_to_progress(kill_worker):
            result = rsr.reduce(
                inconsistent_path, method="entropy", backend="dask", scheduler=cluster.scheduler_address
            )
    assert not processes_to_kill
    assert result.reduct == rsr.reduce(inconsistent_path, method="entropy").reduct
    assert result.is_reduct


def test_local_cluster_listens_on_loopback_and_its_processes_exit():
    command = [sys.executable, "-m", "rsr", "reduce", LOANS_PATH, "--backend", "dask", "--workers", "1", "--json", "-q"]
    processes = set()
    listening_hosts = set()
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        while parent.poll() is None:
            with contextlib.suppress(psutil.Error):
                processes |= {parent, *parent.children(recursive=True)}
                sockets = [entry for process in processes for entry in process.net_connections()]
                listening_hosts |= {entry.laddr.ip for entry in sockets if entry.status == psutil.CONN_LISTEN}
            time.sleep(POLL_INTERVAL_SECONDS)
        assert json.loads(parent.stdout.read())["reduct"] == run_cli_json("reduce", LOANS_PATH)["reduct"]
        assert parent.stderr.read() == b""
    _, remaining_processes = psutil.wait_procs(processes, timeout=3)
    assert listening_hosts == {"127.0.0.1"}
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in remaining_processes)
