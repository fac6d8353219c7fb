"""The thread of a training process that tells the rank's JVM what torch has called."""

import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from types import FrameType
from typing import Any

from spark_collectives._protocol.connection import Connection
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._torch.flight_recorder import Counters, TorchRecorder

_TICK_SECONDS = 0.1
_REPORT_SECONDS = 1.0

#: A call that has stood for this many ticks is reported at once.
_STALLED_TICKS = 2

#: torch's watchdog lets go of a call that has ended within 100 ms.
_RETIRE_SECONDS = 0.5

_MAX_FRAMES = 16
_MAX_STACK_CHARS = 3000
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class _AgentRequest(IntEnum):
    """The JVM's ``AgentServer.AgentRequest``."""

    IMPORTING = 0
    ALIVE = 1
    WAITING = 2
    REPORT = 3
    LAST_REPORT = 4
    UNWATCHED = 5
    BROKEN = 6


class Agent:
    """Calls the JVM each tick, and sends torch's entries each second or when they matter sooner.

    It needs the GIL for each tick, which is how the JVM finds a process that hangs with it.
    """

    def __init__(self, connection_info: str, rank: int, size: int) -> None:
        self._jvm = Connection(connection_info, spins=False)
        self._rank = rank
        self._size = size
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._recorder: TorchRecorder | None = None
        self._destroying: set[Any] = set()
        self._inits = {"initsBegun": 0, "initsEnded": 0}
        self._counters: Counters = {}
        self._reported: Counters = {}
        self._same_ticks = 0
        self._reported_at = self._paused_until = 0.0
        self._halted = False
        self._idle = True
        os.register_at_fork(after_in_child=self._forget)
        threading.Thread(target=self._run, name="collectives-agent", daemon=True).start()

    def _forget(self) -> None:
        self._lock, self._stopped = threading.RLock(), threading.Event()
        self._stopped.set()

    def _run(self) -> None:
        try:
            while not self._stopped.wait(_TICK_SECONDS):
                with self._lock:
                    self._tick()
        except CollectiveException:
            # The JVM is gone, and the launcher may be too.
            os.killpg(0, signal.SIGKILL)

    def _tick(self) -> None:
        before = self._counters
        with self._watching():
            if self._recorder is not None:
                self._counters = self._recorder.counters()
        self._same_ticks = self._same_ticks + 1 if self._counters == before else 0
        unfinished = {
            name for (name, _), (issued, ended) in self._counters.items() if issued > ended
        }
        is_known_idle = self._idle and self._counters == self._reported
        waiting = "gloo" in unfinished and not is_known_idle
        self._request(_AgentRequest.WAITING if waiting else _AgentRequest.ALIVE)
        now = time.monotonic()
        if now >= self._paused_until and (
            self._halted
            or now - self._reported_at >= _REPORT_SECONDS
            or (unfinished and self._same_ticks == _STALLED_TICKS)
            or self._is_filling()
        ):
            self.report()

    def _is_filling(self) -> bool:
        new = sum(
            abs(issued - self._reported.get(group, (0, 0))[0])
            for group, (issued, _) in self._counters.items()
        )
        return self._recorder is not None and new > self._recorder.capacity // 4

    def _request(self, kind: _AgentRequest, data: bytes = b"") -> None:
        if not self._stopped.is_set():
            self._halted, self._idle = map(bool, self._jvm.request(kind, data=data).words)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Give up on the calls, and only on them, if this torch does not show them as expected."""
        try:
            yield
        except Exception as error:
            self._recorder, self._counters = None, {}
            self._request(_AgentRequest.UNWATCHED)
            if self._rank == 0:
                print(
                    f"spark-collectives cannot watch the calls of this torch: {error}. It still "
                    "finds ranks that die or freeze, but no mismatch, late rank or silent link. "
                    "That takes torch 2.11 or later on Linux, with its flight recorder on.",
                    file=sys.stderr,
                )

    def report(self, destroying: frozenset[Any] = frozenset(), failing: bool = False) -> bool:
        """Send all calls so far, and return whether those that the rank waits for have ended."""
        with self._lock:
            if self._stopped.is_set():
                return True
            kind = _AgentRequest.LAST_REPORT if self._halted else _AgentRequest.REPORT
            groups: dict[Any, dict[str, Any]] = {}
            traces: dict[str, bytes] = {}
            connecting = None
            with self._watching():
                if (recorder := self._recorder) is not None:
                    recorder.groups()
                    self._reported = recorder.counters()
                    # The groups come second, so that no entry is of one that is not listed.
                    traces, groups = recorder.traces(), recorder.groups()
                    if frame := _main_frame():
                        connecting = recorder.first_call(frame, groups)
            facts = {
                **self._inits,
                "groups": [each for key, each in groups.items() if key not in self._destroying],
                "destroying": [each["name"] for key, each in groups.items() if key in destroying],
                "failing": failing,
                "backgroundThreads": _background_threads(),
                "seesStarts": os.environ.get("TORCH_NCCL_ENABLE_TIMING") == "1",
                "connecting": connecting,
                "stack": _main_stack(),
            }
            parts = b",".join(b'"%s":%s' % (name.encode(), text) for name, text in traces.items())
            self._request(kind, b'{"traces":{%s},%s' % (parts, json.dumps(facts)[1:].encode()))
            self._reported_at = time.monotonic()
            return self._idle

    def settle(self) -> None:
        """Return once the rank's calls have ended, and its JVM knows them all."""
        while not self.report():
            time.sleep(_TICK_SECONDS / 4)

    def report_broken(self, message: str) -> None:
        with self._lock:
            self._request(_AgentRequest.BROKEN, message.encode(errors="backslashreplace"))

    @contextmanager
    def importing_torch(self) -> Iterator[None]:
        """Loading torch's libraries holds the GIL, on a slow file system for long."""
        with self._lock:
            self._request(_AgentRequest.IMPORTING)
            yield
            with self._watching():
                self._recorder = TorchRecorder(self._size)

    @contextmanager
    def initializing(self) -> Iterator[None]:
        self._inits["initsBegun"] += 1
        try:
            yield
        finally:
            self._inits["initsEnded"] += 1
            self.report()

    @contextmanager
    def destroying(self, group: Any, failing: bool) -> Iterator[None]:
        """Tell the JVM that a group, or with None every group, has had its last call."""
        if group is None and not failing:
            self.settle()
        leaving: frozenset[Any] = frozenset()
        with self._lock:
            with self._watching():
                if self._recorder is not None:
                    leaving = frozenset(self._recorder.groups() if group is None else [group])
            self.report(leaving, failing)
            self._destroying |= leaving
        try:
            yield
        finally:
            with self._lock:
                self._destroying -= leaving

    def pause_for_capture(self) -> None:
        """Reading a call's entry queries its CUDA event, which would spoil a graph's capture."""
        with self._lock:
            self._paused_until = time.monotonic() + _RETIRE_SECONDS

    def stop(self) -> None:
        """Leave torch alone from now on, as Python is about to unload it."""
        with self._lock:
            self._stopped.set()


def _background_threads() -> list[str]:
    """Leave out the threads that Python has only met, such as autograd's."""
    return [
        str(thread.ident)
        for thread in threading.enumerate()
        if thread is not threading.main_thread() and not isinstance(thread, threading._DummyThread)
    ]


def _main_frame() -> FrameType | None:
    return sys._current_frames().get(threading.main_thread().ident or 0)


def _main_stack() -> str:
    top = _main_frame()
    frames = traceback.extract_stack(top, _MAX_FRAMES) if top else []
    shown = [each for each in frames if not each.filename.startswith((_PACKAGE, "<frozen runpy"))]
    return "".join(traceback.format_list(shown)).rstrip()[-_MAX_STACK_CHARS:]
