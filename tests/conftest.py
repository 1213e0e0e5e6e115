import pytest
from hypothesis import HealthCheck, settings
lazy import distributed

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def write(tmp_path):
    """Return a function that writes text or bytes to a file in `tmp_path` and returns its path."""

    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="module")
def client():
    """Yield a client of an in-process Dask cluster on the loopback interface."""
    options = {
        "processes": False,
        "protocol": "tcp://",
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.Client(host="127.0.0.1", **options) as dask_client:
        yield dask_client
