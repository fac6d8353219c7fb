"""Tells the agent of the few things that torch's flight recorder leaves out."""

import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from spark_collectives._torch.agent import Agent

#: How long a group may take to be destroyed while an exception is on its way.
_UNWIND_SECONDS = 5.0


class TorchImportHook:
    """Waits for the script's own import of torch, before which it may set torch's variables."""

    def __init__(self, agent: Agent, fail: Callable[[BaseException], object]) -> None:
        self._agent = agent
        self._fail = fail
        self._finding = False
        self._store: object = None

    def install(self) -> None:
        if "torch" in sys.modules:  # A sitecustomize has imported it.
            with self._agent.importing_torch():
                self._wrap(sys.modules["torch"])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self._finding:
            return None
        self._finding = True
        try:
            spec = find_spec(name)
        finally:
            self._finding = False
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_wrap(torch: ModuleType) -> None:
                del loader.exec_module
                with self._agent.importing_torch():
                    execute(torch)
                    self._wrap(torch)

            loader.exec_module = execute_and_wrap
        return spec

    def _wrap(self, torch: Any) -> None:
        if not torch.distributed.is_available():
            return
        c10d = torch.distributed.distributed_c10d
        init, destroy = c10d.init_process_group, c10d.destroy_process_group
        capture = torch.cuda.CUDAGraph.capture_begin
        size = int(os.environ["WORLD_SIZE"])

        @functools.wraps(init)
        def init_process_group(*args: Any, **kwargs: Any) -> Any:
            asked = inspect.signature(init).bind(*args, **kwargs).arguments.get("world_size", -1)
            is_all = (int(os.environ.get("WORLD_SIZE", 0)) if asked == -1 else asked) == size
            if is_all:
                self._store = None
            with self._agent.initializing() if is_all else nullcontext():
                return init(*args, **kwargs)

        @functools.wraps(destroy)
        def destroy_process_group(group: Any = None) -> Any:
            if c10d.is_initialized():
                # Rank 0's would end with its group. Other ranks may need it, and torchrun's lasts.
                self._store = c10d._get_default_store()
            error = sys.exc_info()[1]
            failing = error is not None and not ends_well(error)
            # In a finally block this can wait for ranks that wait for this one, and hide the error.
            timer = threading.Timer(_UNWIND_SECONDS, self._fail, [error])
            timer.daemon = True
            if failing:
                timer.start()
            try:
                with self._agent.destroying(None if group is c10d.group.WORLD else group, failing):
                    return destroy(group)
            finally:
                timer.cancel()

        @functools.wraps(capture)
        def capture_begin(*args: Any, **kwargs: Any) -> Any:
            self._agent.pause_for_capture()
            return capture(*args, **kwargs)

        # init_device_mesh makes the default group too, with a name that it has imported.
        mesh = getattr(torch.distributed, "device_mesh", c10d)
        for module in (c10d, torch.distributed, mesh):
            module.init_process_group = init_process_group
            module.destroy_process_group = destroy_process_group
        torch.cuda.CUDAGraph.capture_begin = capture_begin


def ends_well(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)
