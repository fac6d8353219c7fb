"""The main module of a training process. Its arguments come from the launcher."""

import atexit
import ctypes
import faulthandler
import os
import pickle
import re
import signal
import sys
import time
import types
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pyspark import cloudpickle

from spark_collectives._protocol.errors import CollectiveException, format_traceback
from spark_collectives._torch import context
from spark_collectives._torch.agent import Agent
from spark_collectives._torch.hooks import TorchImportHook, ends_well
from spark_collectives._torch.training import Placement, Training
from spark_collectives._worker import output
from spark_collectives._worker.pickled_value import pieces_of_value
from spark_collectives._worker.runner import RankRunner

#: A broken connection mostly follows from another rank's end, which gets this long to be heard.
_ECHO_SECONDS = 1.0

_DDP_MISMATCH = re.compile(
    "DDP expects same model|appears not to match (sizes|strides) of the same"
)
_TRANSPORT_ERRORS = ("DistBackendError", "DistNetworkError", "DistStoreError")
_MISUSE = re.compile("ncclInvalid|Duplicate GPU|out of memory")


class _Trainer:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._training: Training
        self._place: Placement
        self._training, self._place, info = pickle.loads((directory / "training").read_bytes())
        self._agent = Agent(info, self._place.rank, self._place.size)
        self._runner = RankRunner(info)
        self._pid = os.getpid()

    def run(self) -> None:
        context.install(self._runner, self._agent, self._training, self._place)
        # Handlers run last to first, so the script's own, and its threads, end before this one.
        atexit.register(self._finish)
        try:
            TorchImportHook(self._agent, self._fail).install()
            if self._training.call is None:
                self._run_script()
            else:
                function, arguments, keywords = pickle.loads(self._training.call)
                self._hand_over(function(*arguments, **keywords))
        except BaseException as error:
            if os.getpid() != self._pid:
                raise
            if not ends_well(error):
                self._fail(error)

    def _run_script(self) -> None:
        path = Path(self._training.script or "")
        if self._training.source is not None and not path.exists():
            path = self._directory / "script" / path.name
            path.parent.mkdir()
            path.write_bytes(self._training.source)
        sys.argv = [str(path), *self._training.arguments]
        sys.path[0] = str(path.resolve().parent)
        # Unlike runpy's, this stays the main module while the script's threads and handlers end.
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        main.__file__ = str(path.absolute())
        exec(compile(path.read_bytes(), main.__file__, "exec"), vars(main))

    def _hand_over(self, value: object) -> None:
        if self._place.rank != 0:
            return
        # The value may hold a tensor that a call has yet to fill.
        self._agent.settle()
        try:
            data = cloudpickle.dumps(value)
        except Exception as error:
            raise TypeError(
                f"The value that rank 0 returns cannot be pickled: {error}. Return plain data, "
                "such as a state_dict."
            ) from error
        if self._training.value_path is None:
            self._runner.emit(pieces_of_value(lambda comm: data, self._runner.communicator))
        else:
            Path(self._training.value_path).write_bytes(data)

    def _finish(self) -> None:
        if os.getpid() == self._pid:
            try:
                self._agent.settle()
                self._runner.finish()
                self._agent.stop()
            except BaseException as error:
                self._fail(error)

    def _fail(self, error: BaseException) -> NoReturn:
        """Keep torch's connections until the JVM kills this process, so that no peer sees it go."""
        while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
            error.__traceback__ = error.__traceback__.tb_next
        with suppress(CollectiveException, RuntimeError):
            self._agent.report()
            output.flush()
            if _DDP_MISMATCH.search(str(error)):
                self._runner.communicator._client.fail_as_mismatch(
                    f"The model of rank {self._place.rank} differs from another rank's. Every rank "
                    "must give DistributedDataParallel the same.\n"
                    + format_traceback(error).decode()
                )
            elif broken := _transport_error(error):
                time.sleep(_ECHO_SECONDS)
                self._agent.report_broken(f"{type(broken).__name__}: {broken}")
                self._runner.connection.wait_closed()
        self._runner.fail(error, f"On rank {self._place.rank}:\n")
        os._exit(1)


def _transport_error(error: BaseException | None) -> BaseException | None:
    """Return the error, or one that led to it, if another attempt could escape it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        # Gloo's are plain, and name its source file.
        is_gloo = isinstance(error, RuntimeError) and "gloo/transport" in str(error)
        if (is_gloo or type(error).__name__ in _TRANSPORT_ERRORS) and not _MISUSE.search(
            str(error)
        ):
            return error
        error = error.__cause__ or error.__context__
    return None


def _prepare_for_crashes(dumps: int) -> None:
    libc = ctypes.CDLL(None)
    faulthandler.disable()
    # Gloo aborts the process when sizes differ, and the call would be lost with it. As a handler,
    # sleep takes the signal's number for seconds, and holds one thread while the agent reports.
    libc.signal(signal.SIGABRT, libc.sleep)
    os.set_inheritable(dumps, False)
    faulthandler.enable(dumps)

    def leave_to_child() -> None:
        faulthandler.disable()
        libc.signal(signal.SIGABRT, None)

    os.register_at_fork(after_in_child=leave_to_child)


if __name__ == "__main__":
    _prepare_for_crashes(int(sys.argv.pop()))
    _Trainer(Path(sys.argv.pop())).run()
