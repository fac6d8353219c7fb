"""Lends a rank's arrays to its calls, wherever they are."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, cast

from spark_collectives._arrays import describe
from spark_collectives._gpu_arrays import GpuOperand, make_device_array
from spark_collectives._gpu_memory import GpuMemory
from spark_collectives._host_arrays import HostOperand, make_numpy
from spark_collectives._host_memory import HostMemory
from spark_collectives._loan import Loan, Use
from spark_collectives._operand import Footprint, Maker, Operand
from spark_collectives._wire import Wire
from spark_collectives._work import Work


class Lender:
    """Has the memory that a rank shares with its JVM, on the host and on the GPU."""

    def __init__(self, wire: Wire, device: int) -> None:
        self.host = HostMemory(wire)
        self._wire = wire
        self._device = device

    @cached_property
    def _gpu(self) -> GpuMemory:
        if self._device < 0:
            raise ValueError(
                "This array is on a GPU, but the group has the cpu backend. Give the executors "
                "GPUs, or set spark.collectives.backend=nccl in local mode, or pass a host array."
            )
        return GpuMemory(self._wire, self._device)

    @property
    def own_maker(self) -> Maker:
        """Makes arrays on the rank's device."""
        return make_numpy if self._device < 0 else partial(make_device_array, self._device)

    def borrow_in_turn(
        self,
        use: Use,
        together: list[Loan],
        pending: Sequence[Work[Any]],
        finish_through: Callable[[Work[Any]], None],
    ) -> Loan:
        """Borrow an array so that its call sees the results of pending calls, as in the JVM."""
        operand = describe(use.array, self._device)
        if use.written:
            operand.check_writable()
        if not together and not pending:
            return self.borrow(operand, use.read, use.written)
        footprint = Footprint(operand)
        if any(loan.conflicts_with(footprint, use.written) for loan in together):
            raise ValueError(
                "Calls that run together cannot share an array that one of them writes. "
                "Use two arrays."
            )
        earlier = [
            (work, loan)
            for work in pending
            for loan in work._loans
            if (loan.written or not loan.staged) and loan.conflicts_with(footprint, use.written)
        ]
        loan = self.borrow(operand, use.read, use.written)
        # The JVM keeps the order only among calls that use the array itself.
        if earlier and (loan.staged or any(other.staged for _, other in earlier)):
            loan.release()
            finish_through(earlier[-1][0])
            return self.borrow(operand, use.read, use.written)
        return loan

    def borrow(self, operand: Operand, read: bool, written: bool) -> Loan:
        if isinstance(operand, HostOperand):
            return self.host.borrow(operand, read, written)
        return self._gpu.borrow(cast("GpuOperand", operand), read, written)

    def free_spare_memory(self) -> None:
        self.host.pool.clear()
        if "_gpu" in vars(self):
            self._gpu.pool.clear()
