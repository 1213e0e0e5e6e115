"""Access control of the cluster that rsr starts. The tests contact only ports that their own cluster has opened."""

import http.client
import sys
from contextlib import closing

import distributed
import psutil
import pytest
from dask_support import IN_PROCESS_OPTIONS

import rsr
from rsr.cluster import connection, watchdog
from rsr.cluster.scheduling import Cluster

MINIMAL_CSV = "a,d\n1,x\n2,y\n"


def list_listening_addresses(process):
    return {tuple(entry.laddr) for entry in process.net_connections() if entry.status == psutil.CONN_LISTEN}


@pytest.fixture(scope="module")
def preexisting_addresses():
    return list_listening_addresses(psutil.Process())


@pytest.fixture(scope="module")
def tls_client(preexisting_addresses):
    """A client of a local cluster, which starts after `preexisting_addresses` is recorded."""
    with connection.start_local_cluster(1) as client:
        yield client


def get_server_addresses(client):
    (worker_address,) = client.nthreads()
    cluster = client.cluster
    return {"scheduler": cluster.scheduler_address, "nanny": cluster.workers[0].address, "worker": worker_address}


def get_http_ports(client):
    (worker_port,) = client.run(lambda dask_worker: dask_worker.http_server.port).values()
    return [client.cluster.scheduler.http_server.port, worker_port]


async def request_identity(address, security):
    connection_arguments = security.get_connection_args("client")
    async with distributed.rpc(address, connection_args=connection_arguments, timeout=1) as server:
        return await server.identity()


def test_cluster_opens_only_the_expected_loopback_ports(tls_client, preexisting_addresses):
    worker_process = psutil.Process(tls_client.cluster.workers[0].pid)
    addresses = list_listening_addresses(psutil.Process()) | list_listening_addresses(worker_process)
    server_ports = [int(address.rpartition(":")[2]) for address in get_server_addresses(tls_client).values()]
    expected = {("127.0.0.1", port) for port in server_ports + get_http_ports(tls_client)}
    assert addresses - preexisting_addresses == expected


@pytest.mark.parametrize("server_type", ["scheduler", "nanny", "worker"])
def test_server_requires_the_cluster_certificate(tls_client, server_type):
    address = get_server_addresses(tls_client)[server_type]
    identity = tls_client.sync(request_identity, address, tls_client.security)
    assert identity["type"].lower() == server_type

    with pytest.raises(OSError):
        tls_client.sync(request_identity, address.replace("tls://", "tcp://"), distributed.Security())

    # This client trusts the server's certificate, so the rejection comes from the server.
    other_credentials = distributed.Security.temporary()
    other_credentials.tls_ca_file = tls_client.security.tls_ca_file
    with pytest.raises(OSError):
        tls_client.sync(request_identity, address, other_credentials)


@pytest.mark.parametrize(
    ("protocol", "message"), [("tls://", "no credentials"), ("tcp://", "cannot connect to a Dask cluster")]
)
def test_another_rsr_run_cannot_connect(tls_client, monkeypatch, write, protocol, message):
    monkeypatch.setattr(connection, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    address = tls_client.cluster.scheduler_address.replace("tls://", protocol)
    with pytest.raises(rsr.InputError, match=message):
        rsr.core(write(MINIMAL_CSV), backend="dask", scheduler=address)


@pytest.mark.parametrize("route", ["/health", "/metrics", "/info/main/workers.html", "/json/identity.json"])
def test_http_routes_are_disabled(tls_client, route):
    for port in get_http_ports(tls_client):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as http_connection:
            http_connection.request("GET", route)
            assert http_connection.getresponse().status == 404


def test_local_cluster_requires_the_cryptography_package(monkeypatch, write):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    with pytest.raises(rsr.UsageError, match="needs the 'dask' extra"):
        rsr.core(write(MINIMAL_CSV), backend="dask", workers=1)


def test_list_workers_overrides_the_default_limit_of_five():
    class SevenWorkerClient:
        def scheduler_info(self, n_workers=5):
            names = range(7) if n_workers == -1 else range(n_workers)
            return {"workers": {name: {"name": name} for name in names}}

    assert len(watchdog.list_workers(SevenWorkerClient())) == 7


def test_chunk_size_follows_the_smallest_memory_limit():
    with distributed.Client(n_workers=7, threads_per_worker=1, memory_limit="20GB", **IN_PROCESS_OPTIONS) as client:
        *_, last_worker = client.cluster.scheduler.workers.values()
        last_worker.memory_limit = 320_000_000
        assert Cluster(client).chunk_bytes == 10_000_000
