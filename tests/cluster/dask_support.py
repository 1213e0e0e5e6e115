"""Helpers for the tests of the Dask backend."""

from support import SAMPLES

LOANS_PATH = SAMPLES / "loans.csv"
LOOPBACK_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
IN_PROCESS_OPTIONS = {**LOOPBACK_OPTIONS, "processes": False, "protocol": "tcp://"}
LOCAL_ONLY_NOTE_PREFIX = "Binning lowers"  # On Dask, this note would need another pass.


def assert_same_as_local(function, table, local_table=None, **options):
    """Return the result of `function` on Dask. It must equal the local one on `local_table`, by default `table`."""
    result = function(table, backend="dask", **options)
    actual = result.to_dict()
    expected = function(table if local_table is None else local_table, **options).to_dict()
    expected["notes"] = [note for note in expected["notes"] if not note.startswith(LOCAL_ONLY_NOTE_PREFIX)]
    keys = (actual.keys() | expected.keys()) - {"timings"}
    differences = {key: (actual.get(key), expected.get(key)) for key in keys if actual.get(key) != expected.get(key)}
    assert not differences, f"keys that differ, as (Dask, local): {differences}"
    return result


def write_csv(directory, frame, **csv_options):
    """Write `frame` to table.csv in `directory`, and return that path."""
    path = directory / "table.csv"
    frame.to_csv(path, index=False, **csv_options)
    return path
