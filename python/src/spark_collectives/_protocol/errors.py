"""The ways in which a group fails."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.errors import PySparkException

from spark_collectives._jvm.classes import EXCEPTION_PATTERN, RANK_LOST_EXCEPTION

_MAX_TRACEBACK_CHARS = 60_000

#: Follows an ``ImportError`` of a worker. It takes that worker's interpreter.
IMPORT_ADVICE = (
    "This worker's Python is {}. Install the module there, or set PYSPARK_PYTHON to a Python that "
    "has it. Spark starts python3 from the PATH by default, whichever Python runs the driver."
)


class CollectiveException(Exception):
    """A group of ranks could not go on.

    Outside ``with_recovery`` it ends the stage's attempt on every rank, even if it is caught. The
    contents of the arrays in use are then undefined.
    """


class PeerFailedException(CollectiveException):
    """Another rank raised an exception, or its executor or Python worker died or froze."""


class TransportException(CollectiveException):
    """NCCL or the network reported an error, or could not be started."""


class CollectiveTimeoutException(CollectiveException):
    """A live rank did not arrive in time, or all ranks arrived and the operation did not end."""


class CollectiveMismatchException(CollectiveException):
    """The ranks made different calls, or some returned without a call that the others made."""


class PythonRankException(CollectiveException):
    """A rank's function raised an exception. The message is its traceback."""


_BY_JAVA_NAME = {kind.__name__: kind for kind in CollectiveException.__subclasses__()}
_JAVA_ERROR = EXCEPTION_PATTERN + r": (.*?)(?=\n\tat |\n\nJVM stacktrace|\Z)"


@contextmanager
def collective_errors() -> Iterator[None]:
    """On the driver, raise a job's failure as the :class:`CollectiveException` that caused it.

    A DataFrame's actions are PySpark's own, and wrap every cause in an error of theirs. Errors
    that did not come from a group pass unchanged.
    """
    try:
        yield
    except Exception as error:
        found = find_collective_error(_java_trace_of(error))
        if found is None:
            raise
        name, message = found
        kind = PeerFailedException if name == RANK_LOST_EXCEPTION else _BY_JAVA_NAME.get(name)
        raise (kind or CollectiveException)(message) from None


def _java_trace_of(error: Exception) -> str:
    py4j = sys.modules.get("py4j.protocol")  # pyspark-client has none.
    if py4j is not None and isinstance(error, py4j.Py4JJavaError):
        return str(py4j.Py4JJavaError.__str__(error))
    return str(error) if isinstance(error, PySparkException) else ""


def find_collective_error(stack_trace: str) -> tuple[str, str] | None:
    """Return the simple name and the message of a group's failure in a Java stack trace."""
    # When its retries run out, Spark keeps the cause only as text.
    found = re.search(f"\nCaused by: {_JAVA_ERROR}", stack_trace, re.DOTALL) or re.search(
        _JAVA_ERROR, stack_trace, re.DOTALL
    )
    return None if found is None else (found[1], found[2].strip())


def format_traceback(error: BaseException) -> bytes:
    """Return a traceback. If it is very long, its end says the most."""
    text = "".join(traceback.format_exception(error))
    if isinstance(error, ImportError):
        text += IMPORT_ADVICE.format(sys.executable)
    return text[-_MAX_TRACEBACK_CHARS:].rstrip().encode(errors="backslashreplace")
