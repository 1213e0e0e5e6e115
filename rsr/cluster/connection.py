"""Connecting to a Dask cluster or starting a local one, and cleaning up afterwards."""

import logging
import signal
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import distributed

from rsr.base import progress, threads
from rsr.base.errors import InputError, import_extra
from rsr.cluster.scheduling import Cluster
from rsr.cluster.watchdog import WORKER_TIMEOUT_SECONDS

_CONNECT_TIMEOUT_SECONDS = 5
_LOCAL_CLUSTER_SETTINGS = {
    # The scheduler and each worker always open an HTTP port, which TLS does not cover. Its routes would expose logs,
    # tasks and call stacks to every user of the machine.
    "scheduler.http.routes": [],
    "worker.http.routes": [],
    # With the default thresholds, workers spend a third of their time reallocating memory that they have released.
    "nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 1 << 27,
    "nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 1 << 25,
    # Only the dashboard, which is disabled, uses these metrics.
    "worker.profile.enabled": False,
    "admin.tick.interval": "500ms",
    "admin.system-monitor.interval": "5s",
}
_logger = logging.getLogger("rsr.cluster")


@contextmanager
def open_cluster(scheduler: str | None, worker_count: int | None) -> Iterator[Cluster]:
    """Yield the cluster at `scheduler`, a temporary one of `worker_count` workers, or that of the default client."""
    with ExitStack() as stack:
        try:
            cluster = Cluster(_open_client(scheduler, worker_count, stack))
            stack.callback(cluster.release_futures)
            with progress.listen_to_progress(cluster.record_activity):
                yield cluster
        except distributed.KilledWorker, MemoryError:
            fix = "Give each worker more memory, or use smaller compressed files, row groups or partitions."
            raise InputError("a task exceeded a worker's memory limit, or crashed several workers", fix) from None
        except (distributed.comm.CommClosedError, CancelledError) as error:
            cause = f"the connection to the cluster was lost ({error})"
            raise InputError(cause, "Check the scheduler and retry.", scheduler) from None
        metrics = {"passes": cluster.pass_count, "shuffled_bytes": cluster.shuffled_bytes}
        _logger.info("%(passes)d passes, %(shuffled_bytes)d bytes shuffled", metrics)


def _open_client(scheduler: str | None, worker_count: int | None, stack: ExitStack) -> Any:
    progress.report_progress("Starting the cluster")
    if scheduler is not None:
        return _connect_to_scheduler(scheduler, stack)
    if worker_count is None:
        with suppress(ValueError):  # There is no default client.
            return distributed.default_client()
    return stack.enter_context(start_local_cluster(worker_count or threads.CPU_COUNT))


def _connect_to_scheduler(address: str, stack: ExitStack) -> Any:
    """Return a client of the scheduler at `address`, once it has a worker. `stack` closes the client."""
    if address.startswith("tls://") and distributed.Security().get_connection_args("client")["ssl_context"] is None:
        fix = "Set the certificates under distributed.comm.tls in the Dask configuration."
        raise InputError("no credentials are configured for this TLS --scheduler", fix, address)
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        stack.enter_context(client)
        client.wait_for_workers(1, WORKER_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        fix = "Check --scheduler, and that 'dask scheduler' and a 'dask worker' are running."
        raise InputError(f"cannot connect to a Dask cluster ({str(error).rstrip('.')})", fix, address) from None
    return client


@contextmanager
def start_local_cluster(worker_count: int) -> Iterator[Any]:
    """Start `worker_count` workers on the loopback interface, and yield the only client that is authorized.

    Dask executes any code that a client sends, and every user of a machine can reach its loopback interface. The
    scheduler, the workers and their nannies therefore require a TLS certificate generated for this cluster.
    """
    import_extra("cryptography", "dask", "A local Dask cluster")
    settings = {f"distributed.{name}": value for name, value in _LOCAL_CLUSTER_SETTINGS.items()}
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=worker_count,
            threads_per_worker=1,
            host="127.0.0.1",
            security=distributed.Security.temporary(),
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as local_cluster,
        distributed.Client(local_cluster, set_as_default=False) as client,
    ):
        client.run(_ignore_interrupts)
        yield client


def _ignore_interrupts() -> None:
    """Ignore SIGINT on a worker, so that after Ctrl-C the client shuts it down without a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
