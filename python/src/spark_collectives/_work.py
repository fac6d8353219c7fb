"""A call that may still be running."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from spark_collectives._loan import Loan
from spark_collectives._protocol import NONE

if TYPE_CHECKING:
    from spark_collectives._client import Client

T = TypeVar("T")


class Work(Generic[T]):
    """A call that may still be running. Leave its arrays alone until it is done.

    A call that nobody waits for is still finished before the rank's output counts.
    """

    __slots__ = ("_client", "_collect", "_ended", "_error", "_handle", "_loans", "_value")

    def __init__(self, client: "Client", collect: Callable[[tuple[int, ...]], T]) -> None:
        self._client = client
        self._collect = collect
        self._handle = NONE
        self._loans: list[Loan] = []
        self._ended = False
        self._value: T | None = None
        self._error: Exception | None = None

    def wait(self) -> T:
        """Wait for the call and return its result. It may be called again."""
        if not self._ended:
            self._client.wait_for(self)
        if self._error is not None:
            raise self._error
        return cast("T", self._value)

    def is_done(self) -> bool:
        """Return whether :meth:`wait` would return or raise at once."""
        return self._ended or self._client.poll(self)

    def _deliver(self) -> None:
        for loan in self._loans:
            loan.deliver()
        self._end()

    def _end(self, error: Exception | None = None) -> None:
        loans, self._loans = self._loans, []
        for loan in loans:
            loan.release()
        self._ended = True
        self._error = error
