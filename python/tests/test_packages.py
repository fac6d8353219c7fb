"""The order of the sub-packages. Imports in functions and under TYPE_CHECKING count too."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = "spark_collectives"
SOURCE = Path(__file__).parents[1] / "src"

#: Each may import only from itself and from those before it. The public modules come last.
ORDER = ["_jvm", "_protocol", "_arrays", "_memory", "_values", "_comm", "_worker"]
ORDER += ["_driver", "_testing", "_loader", "_torch"]
PUBLIC = [ROOT, f"{ROOT}.ml", *(f"{ROOT}.{name}" for name in ("torch", "huggingface", "lightning"))]

PATHS = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (SOURCE / ROOT).rglob("*.py")
}


def nodes(module):
    return ast.walk(ast.parse(PATHS[module].read_text()))


def imports(module):
    package = ".".join(PATHS[module].parent.relative_to(SOURCE).parts)
    found = set()
    for node in nodes(module):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            found.update(name if name in PATHS else base for name in names)
    return found & PATHS.keys()


def layer(module):
    return len(ORDER) if module in PUBLIC else ORDER.index(module.split(".")[1])


def test_every_private_module_is_in_a_listed_sub_package():
    assert {path.parent.name for name, path in PATHS.items() if name not in PUBLIC} == set(ORDER)


def test_no_sub_package_imports_a_later_one():
    pairs = [(module, imported) for module in PATHS for imported in imports(module)]

    assert pairs
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []


def test_no_modules_form_an_import_cycle():
    TopologicalSorter({module: imports(module) for module in PATHS}).prepare()


def test_no_two_classes_share_a_name():
    names = Counter(n.name for module in PATHS for n in nodes(module) if type(n) is ast.ClassDef)
    del names["Trainer"]  # Each adapter has the name of the class that it stands in for.

    assert [name for name, count in names.items() if count > 1] == []


def test_only_one_module_names_jvm_classes():
    naming = [module for module, path in PATHS.items() if "sparkcollectives" in path.read_text()]

    assert naming == [f"{ROOT}._jvm.classes"]


def test_the_modules_the_jar_and_the_builds_name_one_version():
    checkout = SOURCE.parents[1]
    entry_point = "spark-plugin/src/main/java/io/sparkcollectives/internal/PythonEntryPoint.java"
    places = [
        (PATHS[f"{ROOT}._jvm.classes"], 'VERSION = "(.*)"'),
        (checkout / entry_point, 'VERSION = "(.*)"'),
        (checkout / "python/pyproject.toml", 'version = "(.*)"'),
        (checkout / "pom.xml", "<version>(.*)</version>"),
    ]

    assert len({re.search(pattern, path.read_text())[1] for path, pattern in places}) == 1
