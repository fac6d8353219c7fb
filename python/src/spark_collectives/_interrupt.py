"""Makes Ctrl-C on the driver reach the ranks."""

import signal
import threading
from contextlib import suppress

from pyspark import SparkContext

_CANCEL_SECONDS = 10


def repair_handler(context: SparkContext) -> None:
    """Replace PySpark's handler of SIGINT, and no other, by one that does what it means to do.

    PySpark cancels jobs over the thread's own connection to the JVM. During an action that one is
    busy, so the request waits for the very job that it should end.
    """
    module = getattr(signal.getsignal(signal.SIGINT), "__module__", "")
    if module != SparkContext.__module__ or threading.current_thread() != threading.main_thread():
        return

    def cancel() -> None:
        with suppress(Exception):  # The context may have stopped.
            context.cancelAllJobs()

    def handle(*unused: object) -> None:
        thread = threading.Thread(target=cancel, name="collectives-cancel", daemon=True)
        thread.start()
        thread.join(_CANCEL_SECONDS)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle)
