"""Spares a reused worker the rereading of its archives."""

import os
import sys
from zipimport import zipimporter


def forget_redundant() -> None:
    """Drop the cached importers that need not notice a changed archive. Imports make them again.

    Before each task, Spark has every importer read its archive's directory again. With one for each
    package that takes longer than a small job. One for an added archive is enough, and Spark's own
    never change.
    """
    sparks_own = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter) and (importer.prefix or path in sparks_own):
            del sys.path_importer_cache[path]
