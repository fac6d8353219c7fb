"""Reads what cloudpickle has written in another process."""

import pickle
from importlib import import_module
from typing import IO, Any


class Unpickler(pickle.Unpickler):
    """Leaves this process's own classes alone.

    A class of a script or a notebook comes back by value. cloudpickle would replace its methods by
    copies that see the globals as they were when it was pickled.
    """

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        cloudpickle = import_module("pyspark.cloudpickle.cloudpickle")
        self._known = set(cloudpickle._DYNAMIC_CLASS_TRACKER_BY_CLASS)

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_class_setstate" or not module.startswith("pyspark.cloudpickle"):
            return found
        return lambda kind, state: kind if kind in self._known else found(kind, state)
