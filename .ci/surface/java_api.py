"""The Java API. The baseline is javap's listing, which is compiled to stubs for japicmp."""

import itertools
import re
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from checkout import CLASSES, JAVA, libraries, output

PUBLIC = ["*", "api/*", "cudf/Cudf", "ml/*", "tools/Bench", "tools/Doctor"]
FUNCTION = "@FunctionalInterface "
TYPE = re.compile(r"(?:class|interface) ([\w.$]+)")

#: These break only an implementer, and users implement only the function interfaces.
NEW_METHODS = {
    "METHOD_ADDED_TO_INTERFACE",
    "METHOD_ABSTRACT_ADDED_IN_IMPLEMENTED_INTERFACE",
    "METHOD_ABSTRACT_NOW_DEFAULT",
}


def describe() -> list[str]:
    base = CLASSES / "io/sparkcollectives"
    files = [file for pattern in PUBLIC for file in sorted(base.glob(f"{pattern}.class"))]
    listing = output("javap", "-protected", "-constants", *files).splitlines()
    types = _types([line for line in listing if not line.startswith("Compiled from")])
    lines = []
    for file, (header, *members) in zip(files, types, strict=True):
        if header.startswith("public "):
            is_function = b"Ljava/lang/FunctionalInterface;" in file.read_bytes()
            lines += [FUNCTION + header if is_function else header, *members, "}"]
    return lines


def breaks(released: list[str], classes: Path = CLASSES) -> list[str]:
    headers = {_name(header): header for header, *_ in _types(released)}
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        output("jar", "cf", work / "old.jar", "-C", compile_stubs(released, work), ".")
        output("jar", "cf", work / "new.jar", "-C", classes, ".")
        output(
            *(*JAVA, "-cp", libraries(), "japicmp.JApiCmp", "--include", ";".join(headers)),
            *("--old", work / "old.jar", "--new", work / "new.jar"),
            *("--xml-file", work / "report.xml"),
        )
        report = {
            type_.attrib["fullyQualifiedName"]: type_
            for type_ in ElementTree.parse(work / "report.xml").iterfind("classes/class")
        }
    problems = []
    for name, header in headers.items():
        may_grow = header.startswith("public interface ")
        for element in report[name].iter():
            for change in element.iterfind("compatibilityChanges/compatibilityChange"):
                kind = change.attrib["type"]
                is_safe = change.get("binaryCompatible") == change.get("sourceCompatible") == "true"
                if not is_safe and not (may_grow and kind in NEW_METHODS):
                    problems.append(f"{name}{_member(element)}: {kind}")
    return problems


def compile_stubs(listing: list[str], work: Path) -> Path:
    """Return a directory under ``work`` with classes that have the listed signatures."""
    sources = []
    for header, *members in _types(listing):
        package, _, simple = _name(header).rpartition(".")
        source = work / "sources" / package / f"{simple}.java"
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f"package {package};\n{_stub(header, members, simple)}")
        sources.append(source)
    options = ["-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", libraries()]
    output("javac", *options, "-d", work / "stubs", *sources)
    return work / "stubs"


def _stub(header: str, members: list[str], simple: str) -> str:
    """A nested type keeps the $ in its name, which gives it the same binary name."""
    name = _name(header)
    if f"extends java.lang.Enum<{name}>" in header:
        constant = re.compile(rf"  public static final {re.escape(name)} (\w+);")
        constants = [found[1] for found in map(constant.fullmatch, members) if found]
        interfaces = header.partition(f"Enum<{name}>")[2]
        header = f"public enum {simple}{interfaces} {', '.join(constants)};"
        implicit = re.compile(rf"{constant.pattern}|.* (values|valueOf)\(.*")
        members = [member for member in members if not implicit.fullmatch(member)]
    else:
        header = header.removeprefix(FUNCTION).replace(name, simple, 1)
        if " class " in header and not any(f" {name}()" in member for member in members):
            # Keeps javac from adding a public one, and gives subclasses one to call.
            header += f" {simple}() {{}}"
    definitions = [_define(member.replace(f" {name}(", f" {simple}(")) for member in members]
    return "\n".join([header, *definitions, "}"])


def _define(member: str) -> str:
    if " = " in member:
        return member
    if "(" not in member:
        return member.replace(";", " = null;") if " final " in member else member
    # javap gives parameters no names.
    named, depth = "", 0
    for index, character in enumerate(member):
        depth += (character in "(<") - (character in ">)")
        ends_parameter = character == ")" or (character == "," and depth == 1 and "(" in named)
        named += f" p{index}{character}" if ends_parameter and named[-1] != "(" else character
    return named if " abstract " in member else named.replace(";", " { throw null; }")


def _types(listing: list[str]) -> list[list[str]]:
    """Split a listing into types, each a header and its members."""
    groups = itertools.groupby(listing, lambda line: line == "}")
    return [list(lines) for is_end, lines in groups if not is_end]


def _name(header: str) -> str:
    return str(TYPE.findall(header)[0])


def _member(element: ElementTree.Element) -> str:
    if element.tag in ("method", "constructor"):
        types = ", ".join(each.attrib["type"] for each in element.iterfind("parameters/parameter"))
        return f"#{element.get('name')}({types})"
    return f"#{element.get('name')}" if element.tag == "field" else ""
