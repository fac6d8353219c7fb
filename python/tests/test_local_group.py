"""Ranks as threads, and what only they can show: transport faults and unauthenticated clients."""

import os
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from spark_collectives import LocalGroup, PeerFailedException, TransportException
from spark_collectives._driver import local_jvm
from spark_collectives._testing import local_group


def test_the_very_exception_of_a_rank_is_raised():
    error = KeyError("missing")
    seen = []

    def task(comm):
        comm.barrier()
        if comm.rank == 1:
            comm.with_recovery(lambda: throw(error))
        try:
            comm.with_recovery(comm.barrier)
        except PeerFailedException as failure:
            seen.append(str(failure))
            raise

    def throw(exception):
        raise exception

    with pytest.raises(KeyError) as caught:
        LocalGroup.run(2, task)

    assert caught.value is error
    assert "KeyError: 'missing'" in seen[0]


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match=r"spark\.collectives\.timeot"):
        LocalGroup.run(1, print, {"spark.collectives.timeot": "1s"})


def test_unauthenticated_clients_are_dropped_and_the_socket_is_removed(monkeypatch):
    runner = local_group.RankRunner
    paths, clients = [], []

    def after_bad_clients(connection_info):
        paths.append(Path(connection_info.split(" ", 1)[1]))
        assert paths[0].parent.stat().st_mode & 0o777 == 0o700
        for secret in (b"", b"short", bytes(32)):
            clients.append(socket.socket(socket.AF_UNIX))
            clients[-1].connect(str(paths[0]))
            clients[-1].sendall(secret)
        assert clients[-1].recv(1) == b""
        return runner(connection_info)

    monkeypatch.setattr(local_group, "RankRunner", after_bad_clients)
    (comm,) = LocalGroup.run(1, lambda comm: comm)

    assert [client.recv(1) for client in clients] == [b""] * 3
    assert not paths[0].parent.exists()
    with pytest.raises(RuntimeError, match="This rank has ended"):
        comm.barrier()


@pytest.fixture(scope="module")
def run_with_faults(tmp_path_factory):
    """Runs two ranks, on transports of which a given number fail after a few calls."""
    classes = tmp_path_factory.mktemp("classes")
    source = Path(__file__).with_name("FaultyGroup.java")
    class_path = os.pathsep.join(local_jvm.class_path())
    subprocess.run(["javac", "-proc:none", "-cp", class_path, "-d", classes, source], check=True)
    return lambda faults, task: local_group.run_on_jvm(
        ["FaultyGroup", str(faults)], task, [str(classes)]
    )


def test_a_step_runs_again_after_a_transport_fault(run_with_faults):
    def task(comm):
        child = comm.split(0)
        works = []

        def step():
            total = np.ones(1)
            for _ in range(3):
                works.append(child.async_().all_reduce(np.ones(2)))
                comm.all_reduce(total)
            return total[0]

        value = comm.with_recovery(step)
        return value, comm.recoveries, len(works) > 3, all(work.is_done() for work in works)

    assert run_with_faults(2, task) == [(8, 2, True, True)] * 2


def test_recovery_gives_up_in_the_end(run_with_faults):
    def task(comm):
        comm.with_recovery(lambda: [comm.barrier() for _ in range(9)])

    with pytest.raises(TransportException, match=r"(?s)The cable is cut.*maxRecoveries"):
        run_with_faults(99, task)
