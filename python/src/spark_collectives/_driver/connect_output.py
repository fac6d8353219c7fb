"""Writes what ranks print to the ``sys.stderr`` of a Spark Connect client."""

import atexit
import contextvars
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from pyspark.sql.connect.client import SparkConnectClient

from spark_collectives._driver.connect_requests import ask

#: The server waits up to 5 s for output.
_REPLY_SECONDS = 10
#: How long the thread outlasts an outage, and the last use of an operator.
_PATIENCE_SECONDS = 600


class RemoteOutput:
    """Follows one session's output on a thread, by which the server also knows that we are alive.

    The thread ends with the session, or when the server says that the session is idle.
    """

    def __init__(self, client: SparkConnectClient) -> None:
        self._client = client
        self._printing = threading.Lock()
        self._printed = 0
        self._caller = contextvars.copy_context()
        self._lock = threading.Lock()
        self._used = 0.0
        self._following = False
        release = client.release_session

        def flush_and_release() -> None:
            self.flush()
            release()

        # spark.stop() calls this, after which the last lines could not be fetched.
        client.release_session = flush_and_release  # type: ignore[method-assign]

    def follow(self) -> None:
        """Print lines as they come, to the caller's notebook cell from now."""
        # Jupyter finds the cell in a context variable.
        self._caller = contextvars.copy_context()
        with self._lock:
            self._used = time.monotonic()
            if not self._following:
                self._following = True
                # The last lines of a script's last job may not have been taken yet.
                atexit.register(self.flush)
                threading.Thread(target=self._run, name="collectives-output", daemon=True).start()

    def flush(self) -> None:
        """Print the lines that have reached the server."""
        with suppress(Exception):  # The session or the server may have ended.
            while self._following and self._print_next("OUTPUT")["more"]:
                pass

    def _run(self) -> None:
        answered = time.monotonic()
        while True:
            asked = time.monotonic()
            try:
                idle = self._print_next("AWAIT_OUTPUT")["idle"]
                answered = time.monotonic()
                ended = idle and self._stop_unless_used_since(asked - _PATIENCE_SECONDS)
            except Exception as error:
                # To stop at a proxy's stray error would have the server cancel a healthy job.
                is_over = self._client.is_closed or "[INVALID_HANDLE." in str(error)
                may_pass = not is_over and asked - answered < _PATIENCE_SECONDS
                ended = not may_pass and self._stop_unless_used_since(asked)
                time.sleep(1)
            if ended:
                return

    def _stop_unless_used_since(self, moment: float) -> bool:
        with self._lock:
            self._following = self._used > moment
            if not self._following:
                atexit.unregister(self.flush)
            return not self._following

    def _print_next(self, verb: str) -> Any:
        reply = ask(self._client, verb, str(self._printed), _REPLY_SECONDS)
        with self._printing:
            if reply["number"] > self._printed:
                with suppress(Exception):  # No job fails for want of an open stream.
                    text = reply["text"]
                    self._caller.copy().run(print, text, end="", file=sys.stderr, flush=True)
                self._printed = reply["number"]
        return reply
