import importlib
import sys
from zipfile import ZipFile

from spark_collectives._worker import zip_importers


def test_one_importer_stays_and_it_finds_what_an_archive_gains(tmp_path, monkeypatch):
    archive = tmp_path / "added.zip"
    with ZipFile(archive, "w") as files:
        files.writestr("zipped/__init__.py", "")
        files.writestr("zipped/first.py", "")
    monkeypatch.syspath_prepend(archive)
    importlib.import_module("zipped.first")

    zip_importers.forget_redundant()

    assert [path for path in sys.path_importer_cache if "added.zip" in path] == [str(archive)]
    with ZipFile(archive, "a") as files:
        files.writestr("zipped/second.py", "value = 2")
    importlib.invalidate_caches()
    assert importlib.import_module("zipped.second").value == 2
