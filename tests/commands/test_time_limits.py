"""`time_limit` includes the time spent reading the table. The clock is simulated."""

import time
from types import SimpleNamespace

import pytest

import rsr
from rsr.base import deadline

COLUMNS = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": [1, 1, 0, 0], "y": [0, 0, 1, 1]}


@pytest.fixture
def clock(monkeypatch):
    simulated_clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: simulated_clock.seconds)
    return simulated_clock


def create_slow_table(clock, read_seconds):
    """Return a table that sets `clock` to `read_seconds` when it is read."""

    class SlowTable(dict):
        def items(self):
            clock.seconds = read_seconds
            return super().items()

    return SlowTable(COLUMNS)


def test_reducts_fails_if_reading_exceeds_limit(clock):
    with pytest.raises(rsr.TimeLimitError, match="--time-limit 10 expired while the table was being read"):
        rsr.reducts(create_slow_table(clock, 60), time_limit=10)


@pytest.mark.parametrize(
    ("elapsed_seconds", "expected_timeout"), [(9, False), (10 + deadline.GRACE_SECONDS / 2, True), (60, True)]
)
def test_reducts_search_gets_only_remaining_time(clock, elapsed_seconds, expected_timeout):
    stream = rsr.iter_reducts(create_slow_table(clock, 8), time_limit=10)
    clock.seconds = elapsed_seconds
    stream.exhaust()
    summary = stream.summary()
    assert (summary.timed_out, summary.complete) == (expected_timeout, not expected_timeout)


def test_track_init_fails_if_reading_exceeds_limit(clock, tmp_path):
    with pytest.raises(rsr.TimeLimitError, match="--time-limit 10"):
        rsr.Tracker.init(tmp_path / "state.rsr", create_slow_table(clock, 60), time_limit=10)
    assert list(tmp_path.iterdir()) == []


def test_track_init_succeeds_if_reading_is_within_limit(clock, tmp_path):
    tracker = rsr.Tracker.init(tmp_path / "state.rsr", create_slow_table(clock, 8), time_limit=10)
    assert tracker.result.reduct == ["a"]
