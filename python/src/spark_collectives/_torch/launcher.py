"""Starts a rank's training process, tells the JVM how it ended, and kills it.

It runs in one of Spark's Python workers, or in local mode on a thread of the driver. So it answers
whatever the process does, and it never imports torch.
"""

import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from spark_collectives._protocol.connection import Connection
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._torch.training import Placement, Training, environment

#: The JVM's command to have the process's stacks written. Its other one is to kill it.
_DUMP_STACKS = 1

#: What the JVM is told of the process's end.
_LOST, _ENDED_WELL, _NOT_STARTED = range(3)

_POLL_SECONDS = 0.05
_DUMP_SECONDS = 0.2
_MAX_DUMP_CHARS = 1500


def launch(training: Training, connection_info: str, output_pipe: str) -> None:
    """Return once the process and its children are gone."""
    with ExitStack() as stack:

        def own(descriptor: int) -> int:
            stack.callback(os.close, descriptor)
            return descriptor

        os.mkfifo(output_pipe, 0o600)
        # A pipe needs a reader, and the JVM opens it only once the launcher has connected.
        own(os.open(output_pipe, os.O_RDONLY | os.O_NONBLOCK))
        output = own(os.open(output_pipe, os.O_WRONLY))
        dumps, for_dumps = map(own, os.pipe())
        jvm = stack.enter_context(closing(Connection(connection_info, spins=False)))
        place = Placement.parse(jvm.receive().data)
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="collectives-"))
        Path(directory, "training").write_bytes(pickle.dumps((training, place, connection_info)))
        stack.enter_context(_hangup_raising())
        try:
            process = subprocess.Popen(
                [sys.executable, "-um", f"{__package__}.trainer", directory, str(for_dumps)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment(training, place),
                pass_fds=[for_dumps],
                start_new_session=True,
            )
        except (OSError, RuntimeError) as error:
            jvm.send(_NOT_STARTED, data=f"could not be started: {error}".encode())
            with suppress(CollectiveException):
                jvm.receive()
            return
        try:
            with suppress(CollectiveException):  # The JVM has closed the connection.
                _follow(process, jvm, dumps)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def _hangup_raising() -> Iterator[None]:
    """Spark's workers get SIGHUP when their executor dies. The process's own group does not."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGHUP, lambda number, frame: sys.exit(1))
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, previous)


def _follow(process: "subprocess.Popen[bytes]", jvm: Connection, dumps: int) -> None:
    """Return when the JVM says to kill the process. One that crashes writes to ``dumps`` first."""
    told = False
    while True:
        ending = process.poll() is not None or _is_readable(dumps)
        if jvm.has_reply(0 if ending and not told else _POLL_SECONDS):
            if jvm.receive().words[0] != _DUMP_STACKS:
                return
            process.send_signal(signal.SIGABRT)
            ending = True
        if ending and not told:
            told = True
            if process.poll() is None:
                time.sleep(_DUMP_SECONDS)
            dump = os.read(dumps, 1 << 16) if _is_readable(dumps) else b""
            status = process.poll()
            text = _describe_end(status) + _shorten(dump.decode(errors="replace"))
            jvm.send(_ENDED_WELL if status == 0 else _LOST, data=text.encode())


def _is_readable(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))


def _describe_end(status: int | None) -> str:
    if status is None:
        return "crashed."
    if status >= 0:
        return f"exited with status {status}."
    killed = f"was killed by signal {-status} ({signal.strsignal(-status)})."
    memory = " If that was for its memory, raise spark.executor.memoryOverhead."
    return killed + (memory if -status == signal.SIGKILL else "")


def _shorten(dump: str) -> str:
    """Keep the stack of the thread that crashed, or else the main thread's, which comes last."""
    stacks = [part for part in dump.split("\n\n") if "(most recent call first)" in part]
    current = [stack for stack in stacks if stack.startswith("Current thread")]
    return "".join("\n" + stack.rstrip()[:_MAX_DUMP_CHARS] for stack in (current or stacks)[-1:])
