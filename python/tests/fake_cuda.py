"""A test double of the CUDA driver with eight GPUs, and of CuPy and torch on top of it.

Device memory is host memory. ``violations`` has what CUDA would refuse or leave undefined.
"""

import ctypes
import itertools
import mmap
import threading
import weakref
from contextlib import contextmanager
from ctypes import POINTER, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from types import SimpleNamespace
from uuid import UUID

import numpy as np

UUIDS = [UUID(int=(0xF0 + gpu) << 120 | 0x80 << 56 | gpu) for gpu in range(8)]

INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONTEXT = 1, 2, 201

#: A context's handle is this plus its device. Like a real one, it does not fit 32 bits.
CONTEXT_BASE = 1 << 40


@dataclass
class Allocation:
    id: int
    device: int
    start: int
    size: int
    memory: mmap.mmap
    shareable: bool = True
    mappings: int = 0


def entry_point(*types, needs_context=True):
    def mark(function):
        function.c_signature = ctypes.CFUNCTYPE(c_int, *types), needs_context
        return function

    return mark


class FakeDriver:
    """``library`` stands for libcuda. ``visible`` has the GPUs that the process sees, in order."""

    def __init__(self, visible, rank_gpu):
        self.visible = visible
        self.rank_gpu = rank_gpu
        self.violations = []
        self.calls = []
        self.contexts = set()
        self.allocations = {}
        self.is_full = False
        self._freed = []
        self._ids = itertools.count(1)
        self._threads = threading.local()
        functions = vars(FakeDriver).items()
        self.library = SimpleNamespace(
            **{name: self._export(f) for name, f in functions if hasattr(f, "c_signature")}
        )

    def _export(self, function):
        signature, needs_context = function.c_signature

        def call(*arguments):
            self.calls.append(function.__name__)
            if needs_context and (not self.stack or self.visible[self.stack[-1]] != self.rank_gpu):
                self.violations.append(f"{function.__name__} with the contexts {self.stack}")
                return INVALID_CONTEXT
            return function(self, *arguments) or 0

        # Through an address, so that the caller has to get the types of the arguments right.
        callback = signature(call)
        untyped = ctypes.CDLL(None)._FuncPtr(ctypes.cast(callback, c_void_p).value)
        untyped.__name__, untyped.callback = function.__name__, callback
        return untyped

    @property
    def stack(self):
        """The devices of the calling thread's contexts."""
        return vars(self._threads).setdefault("stack", [])

    def get_device(self):
        return self.stack[-1] if self.stack else 0

    def set_device(self, device):
        self.contexts.add(device)
        self.stack[-1:] = [device]

    def allocate(self, device, size):
        """Allocate at the address that was freed last, if the size is the same."""
        fits = self._freed and len(self._freed[-1]) == size
        memory = self._freed.pop() if fits else mmap.mmap(-1, size)
        start = np.frombuffer(memory, np.uint8).ctypes.data
        self.allocations[start] = Allocation(next(self._ids), device, start, size, memory)
        return self.allocations[start]

    def free(self, start):
        allocation = self.allocations.pop(start)
        if allocation.mappings:
            self.violations.append(f"allocation {allocation.id} was freed while it was mapped")
        self._freed.append(allocation.memory)

    def find(self, address):
        found = (a for a in list(self.allocations.values()) if 0 <= address - a.start < a.size)
        return next(found, None)

    def open(self, handle):
        """Map an allocation, as the JVM does."""
        wanted = int.from_bytes(handle, "little")
        (allocation,) = (a for a in list(self.allocations.values()) if a.id == wanted)
        if self.visible[allocation.device] != self.rank_gpu:
            self.violations.append(f"the JVM mapped memory of device {allocation.device}")
        allocation.mappings += 1
        return allocation

    @entry_point(c_int, c_void_p, needs_context=False)
    def cuGetErrorString(self, status, text):
        pass

    @entry_point(c_int, needs_context=False)
    def cuInit(self, flags):
        pass

    @entry_point(POINTER(c_int), needs_context=False)
    def cuDeviceGetCount(self, count):
        count[0] = len(self.visible)

    @entry_point(POINTER(c_int), c_int, needs_context=False)
    def cuDeviceGet(self, device, ordinal):
        device[0] = ordinal

    @entry_point(c_void_p, c_int, needs_context=False)
    def cuDeviceGetUuid_v2(self, uuid, device):
        ctypes.memmove(uuid, UUIDS[self.visible[device]].bytes, 16)

    @entry_point(c_void_p, c_int, needs_context=False)
    def cuDeviceGetUuid(self, uuid, device):
        self.cuDeviceGetUuid_v2(uuid, device)

    @entry_point(POINTER(c_void_p), c_int, needs_context=False)
    def cuDevicePrimaryCtxRetain(self, context, device):
        self.contexts.add(device)
        context[0] = CONTEXT_BASE + device

    @entry_point(POINTER(c_void_p), needs_context=False)
    def cuCtxGetCurrent(self, context):
        context[0] = CONTEXT_BASE + self.stack[-1] if self.stack else None

    @entry_point(c_void_p, needs_context=False)
    def cuCtxSetCurrent(self, context):
        self.stack[-1:] = [context - CONTEXT_BASE]

    @entry_point(c_void_p, needs_context=False)
    def cuCtxPushCurrent_v2(self, context):
        self.stack.append(context - CONTEXT_BASE)

    @entry_point(c_void_p)
    def cuCtxPopCurrent_v2(self, context):
        self.stack.pop()

    @entry_point()
    def cuCtxSynchronize(self):
        pass

    @entry_point(c_void_p)
    def cuStreamSynchronize(self, stream):
        self._check_stream(stream)

    def _check_stream(self, stream):
        if stream and stream != self.stream_of(self.get_device()):
            self.violations.append(f"the stream {stream:#x} is not the caller's")

    @staticmethod
    def stream_of(device):
        return (1 << 44) + device

    @entry_point(POINTER(c_uint64), c_size_t)
    def cuMemAlloc_v2(self, address, size):
        if self.is_full:
            return OUT_OF_MEMORY
        address[0] = self.allocate(self.get_device(), size).start

    @entry_point(c_uint64)
    def cuMemFree_v2(self, address):
        self.free(address)

    @entry_point(c_uint64, ctypes.c_ubyte, c_size_t)
    def cuMemsetD8_v2(self, address, value, size):
        ctypes.memset(address, value, size)

    @entry_point(c_uint64, c_uint64, c_size_t, c_void_p)
    def cuMemcpyAsync(self, target, source, size, stream):
        self._check_stream(stream)
        if not (self.find(target + size - 1) and self.find(source + size - 1)):
            return INVALID_VALUE
        ctypes.memmove(target, source, size)

    @entry_point(c_int, POINTER(c_int), POINTER(c_void_p), c_uint64)
    def cuPointerGetAttributes(self, count, attributes, results, address):
        found = self.find(address)
        known = {
            2: (c_int, 2 if found else 0),
            7: (c_uint64, found.id if found else 0),
            9: (c_int, found.device if found else -2),
        }
        for at in range(count):
            kind, value = known[attributes[at]]
            kind.from_address(results[at]).value = value

    @entry_point(POINTER(c_uint64), POINTER(c_size_t), c_uint64)
    def cuMemGetAddressRange_v2(self, start, size, address):
        found = self.find(address)
        start[0], size[0] = found.start, found.size

    @entry_point(c_void_p, c_uint64)
    def cuIpcGetMemHandle(self, handle, start):
        if not self.allocations[start].shareable:
            return INVALID_VALUE
        ctypes.memmove(handle, self.allocations[start].id.to_bytes(64, "little"), 64)


def owned_bytes(driver, size):
    """Return device memory that is freed with its last view, as if a cache were then emptied."""
    driver.set_device(device := driver.get_device())
    allocation = driver.allocate(device, size)
    values = np.frombuffer(allocation.memory, np.uint8)
    weakref.finalize(values, driver.free, allocation.start).atexit = False
    return values


def fake_cupy(driver):
    class ndarray:
        def __init__(self, values, base=None):
            self.values, self.base = values, base
            self.dtype, self.size, self.flags = values.dtype, values.size, values.flags
            self.shape, self.strides = values.shape, values.strides
            device = driver.find(values.ctypes.data).device
            self.data = SimpleNamespace(ptr=values.ctypes.data, device_id=device, mem=values)
            self.device = SimpleNamespace(id=device)

        def __getitem__(self, key):
            return ndarray(self.values[key], self.base or self)

        def tolist(self):
            return self.values.tolist()

    def empty(count, dtype="float32"):
        return ndarray(owned_bytes(driver, count * np.dtype(dtype).itemsize).view(dtype))

    def full(count, value):
        array = empty(count)
        array.values[:] = value
        return array

    def asarray(foreign):
        """Like CuPy's, this copies an array that is not on the current device."""
        allocation = driver.find(foreign.address)
        offset = foreign.address - allocation.start
        values = np.frombuffer(allocation.memory, foreign.dtype, foreign.size, offset)
        if allocation.device != driver.get_device():
            return full(foreign.size, values)
        view = ndarray(values)
        view.data.mem = foreign
        return view

    @contextmanager
    def device_scope(device):
        before = driver.get_device()
        driver.set_device(device)
        yield
        driver.set_device(before)

    def get_current_stream(device=-1):
        return SimpleNamespace(ptr=driver.stream_of(driver.get_device() if device < 0 else device))

    cuda = SimpleNamespace(Device=device_scope, get_current_stream=get_current_stream)
    return SimpleNamespace(ndarray=ndarray, empty=empty, full=full, asarray=asarray, cuda=cuda)


def fake_torch_cuda(driver, monkeypatch):
    """Make real tensors in the driver's memory pass for GPU tensors. Return how to make one."""
    import torch

    def device_of(tensor):
        return driver.find(tensor.data_ptr()).device

    def current_stream(device):
        return SimpleNamespace(cuda_stream=driver.stream_of(getattr(device, "index", device)))

    def full(count, value):
        return torch.frombuffer(owned_bytes(driver, 4 * count), dtype=torch.float32).fill_(value)

    for target, name, value in [
        (torch.Tensor, "is_cuda", True),
        (torch.Tensor, "get_device", device_of),
        (torch.Tensor, "device", property(lambda self: torch.device("cuda", device_of(self)))),
        (torch.cuda, "current_stream", current_stream),
        (torch._C, "_cuda_getCurrentRawStream", driver.stream_of),
    ]:
        monkeypatch.setattr(target, name, value, raising=False)
    return full
