"""Detection of a stalled cluster, on which Dask itself would wait indefinitely."""

import time
from typing import Any

from rsr.base.errors import InputError

WORKER_TIMEOUT_SECONDS = 60


def list_workers(client: Any) -> list[dict[str, Any]]:
    """Return the scheduler's record of every worker. Some Dask versions list only five by default."""
    return list(client.scheduler_info(n_workers=-1)["workers"].values())


class ClusterWatchdog:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._last_healthy_time = time.monotonic()
        self._spilled_bytes: list[Any] = []

    def check_health(self) -> None:
        """Raise InputError after WORKER_TIMEOUT_SECONDS without workers, or with one paused and none progressing."""
        workers = list_workers(self._client)
        is_paused = any(worker["status"] == "paused" for worker in workers)
        is_computing = any(worker["metrics"].get("task_counts", {}).get("executing") for worker in workers)
        spilled_bytes = [worker["metrics"].get("spilled_bytes") for worker in workers]
        is_spilling = spilled_bytes != self._spilled_bytes
        self._spilled_bytes = spilled_bytes

        is_stalled = is_paused and not (is_computing or is_spilling)
        if workers and not is_stalled:
            self._last_healthy_time = time.monotonic()
        elif time.monotonic() - self._last_healthy_time > WORKER_TIMEOUT_SECONDS:
            if not workers:
                raise InputError("the cluster has no workers", "Start a 'dask worker' and retry.") from None
            fix = "Start the workers with a --memory-limit of at least 300MB per thread, and free disk space."
            raise InputError("a worker is paused because its memory is full", fix) from None
