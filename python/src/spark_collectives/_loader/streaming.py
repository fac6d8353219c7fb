"""Makes batches on the host and moves them to the GPU, ahead of their use."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

T = TypeVar("T")


def prefetched(function: Callable[[T], Any], inputs: Iterable[T], depth: int) -> Iterator[Any]:
    """Map a function in order, on a thread that is up to ``depth`` results ahead."""
    if depth == 0:
        yield from map(function, inputs)
        return
    thread = ThreadPoolExecutor(1, "collectives-prefetch")
    pending: deque[Future[Any]] = deque()
    try:
        for each in inputs:
            pending.append(thread.submit(function, each))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        thread.shutdown(wait=False, cancel_futures=True)


class Uploader:
    """Copies batches to a GPU on a stream of its own, so that they travel during a step."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def upload(self, batch: Any) -> tuple[Any, list[torch.Tensor], torch.cuda.Event]:
        """Start to copy a batch's tensors. :meth:`receive` takes the result, on any thread."""
        copies = []

        def start(tensor: torch.Tensor) -> torch.Tensor:
            if not tensor.is_cpu or tensor.layout != torch.strided:
                return tensor
            copies.append(tensor.contiguous().pin_memory().to(self._device, non_blocking=True))
            return copies[-1]

        with torch.cuda.stream(self._stream):
            return _map_tensors(start, batch), copies, self._stream.record_event()

    def receive(self, upload: tuple[Any, list[torch.Tensor], torch.cuda.Event]) -> Any:
        batch, copies, done = upload
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(done)
        for tensor in copies:
            # Or a later upload could get its memory while a kernel still reads it.
            tensor.record_stream(stream)
        return batch


def _map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, MutableMapping):
        mapped = copy.copy(value)
        mapped.update({key: _map_tensors(function, each) for key, each in value.items()})
        return mapped
    if isinstance(value, torch.nn.utils.rnn.PackedSequence):
        # Its batch sizes must stay on the host.
        data, sizes, *orders = value
        return type(value)(function(data), sizes, *_map_tensors(function, orders))
    if isinstance(value, (list, tuple)):
        make = getattr(value, "_make", type(value))
        return make([_map_tensors(function, each) for each in value])
    return value
