"""The Python API, one line a fact. Names are those that users import, wherever they are defined."""

import ast
import importlib
import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Literal, get_args, get_origin

ROOT = "spark_collectives"
MODULES = [ROOT, *(f"{ROOT}.{name}" for name in ("huggingface", "lightning", "ml", "torch"))]

#: Users get all other objects from the library, whose constructors take private types.
CONSTRUCTED = {"KMeans", "LinearRegression", "LogisticRegression", "PCA"}
CONSTRUCTED |= {"TorchDistributor", "Trainer"}

PROTOCOLS = {
    "__class_getitem__",
    "__cuda_array_interface__",
    "__enter__",
    "__exit__",
    "__getitem__",
    "__iter__",
    "__len__",
}


def describe(modules: list[str] = MODULES) -> list[str]:
    return [line for name in modules for line in describe_module(importlib.import_module(name))]


def describe_module(module: ModuleType) -> list[str]:
    lines = []
    for name in sorted(module.__all__):
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if get_origin(value) is Literal:
            lines += [f"{path} allows {choice!r}" for choice in get_args(value)]
        elif inspect.isclass(value):
            lines += _class(path, value, module)
        else:
            lines.append(f"{path} function{_signature(value)}" if callable(value) else path)
    return lines


def breaks(released: list[str], current: list[str] | None = None) -> list[str]:
    # Each takes seconds to import.
    modules = [name for name in MODULES if any(line.startswith(f"{name}.") for line in released)]
    now = dict(map(_split, describe(modules) if current is None else current))
    problems = []
    for fact, signature in map(_split, released):
        if fact not in now:
            problems.append(f"{fact}{signature} is gone")
        elif signature and not _accepts(now[fact], signature):
            problems.append(f"{fact}{signature} is now {now[fact]}")
    return problems


def _class(path: str, class_: type, module: ModuleType) -> Iterator[str]:
    yield f"{path} class"
    if class_.__name__ in CONSTRUCTED:
        yield f"{path} constructor{_signature(class_.__init__.__get__(class_))}"
    for base in class_.__mro__[1:]:
        is_public = base.__name__ in module.__all__ or base.__module__ == "builtins"
        if is_public and base is not object:
            yield f"{path} extends {base.__name__}"
    # What a class inherits from another library changes with that library.
    bases = [base for base in class_.__mro__ if base.__module__.startswith((ROOT, "typing"))]
    names = [name for base in bases for name in vars(base)]
    for name in sorted({*names, *_fields(class_)}):
        member = inspect.getattr_static(class_, name, None)
        if name in PROTOCOLS:
            yield f"{path} supports {name}"
        elif name.startswith("_"):
            continue
        elif isinstance(member, staticmethod | classmethod):
            yield f"{path}.{name} function{_signature(getattr(class_, name))}"
        elif inspect.isfunction(member):
            yield f"{path}.{name} method{_signature(member.__get__(class_))}"
        else:
            yield f"{path}.{name} attribute"


def _fields(class_: type) -> Iterator[str]:
    """Yield the attributes that only an instance has."""
    for base in class_.__mro__:
        if base.__module__.startswith(ROOT):
            yield from inspect.get_annotations(base)
            for node in ast.walk(ast.parse(inspect.getsource(base))):
                match node:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()):
                        yield name


def _signature(function: Callable[..., object]) -> str:
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def _split(line: str) -> tuple[str, str]:
    fact, bracket, rest = line.partition("(")
    return fact, bracket + rest


def _accepts(new: str, old: str) -> bool:
    """Return whether each call that fitted the old signature means the same to the new one."""
    before, after = _parameters(old), _parameters(new)
    for way, (name, default) in before.items():
        if way not in after or default not in (None, after[way][1]):
            return False
        if isinstance(way, int) and name in before and after[way][0] != name:
            return False
    passed = {after[way][0] for way in before}
    required = {name for name, default in after.values() if default is None}
    takes_over_varargs = "*" in before and any(isinstance(w, int) for w in after.keys() - before)
    return required <= passed and not takes_over_varargs


def _parameters(signature: str) -> dict[int | str, tuple[str, str | None]]:
    """Map each way to pass a parameter (position, keyword, * or **) to its name and default."""
    function = ast.parse(f"def f{signature}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    unset = [None] * (len(positional) - len(arguments.defaults))
    defaults = [*unset, *arguments.defaults, *arguments.kw_defaults]
    ways: dict[int | str, tuple[str, str | None]] = {}
    for index, each in enumerate([*positional, *arguments.kwonlyargs]):
        default = defaults[index]
        parameter = each.arg, None if default is None else ast.unparse(default)
        if index < len(positional):
            ways[index] = parameter
        if index >= len(arguments.posonlyargs):
            ways[each.arg] = parameter
    for stars, rest in (("*", arguments.vararg), ("**", arguments.kwarg)):
        if rest:
            ways[stars] = stars, "empty"
    return ways
