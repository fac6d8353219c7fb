"""Shows that each part of the check reports a break, and lets the allowed changes pass."""

from pathlib import Path

import commands
import java_api
import pytest
import python_api
import settings
from check import released

API = "io.sparkcollectives.api"


def test_java_reports_breaks_but_lets_the_librarys_own_types_grow(tmp_path: Path) -> None:
    before = released("java")
    additions = {
        f"{API}.RankFunction ": "  public abstract void added();",
        f"{API}.Communicator ": "  public abstract void added();",
        f"{API}.ReduceOp ": f"  public static final {API}.ReduceOp ADDED;",
    }
    after = []
    for line in before:
        if line != "  public abstract void barrier();":
            after.append(line.replace("abstract long stream()", "default long stream()"))
        if line.endswith("{"):
            after += [member for name, member in additions.items() if name in line]
    assert java_api.breaks(before, java_api.compile_stubs(after, tmp_path)) == [
        f"{API}.Communicator#barrier(): METHOD_REMOVED",
        f"{API}.RankFunction#added(): METHOD_ADDED_TO_INTERFACE",
    ]


def test_python_reports_a_removed_parameter_and_a_removed_name(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    # Importing torch would double this test's time.
    before = python_api.describe(["spark_collectives"])
    monkeypatch.setattr("spark_collectives.Communicator.broadcast", lambda self, array: None)
    monkeypatch.delattr("spark_collectives.Communicator.recoveries")
    assert python_api.breaks(before) == [
        "spark_collectives.Communicator.broadcast method(array, root=0) is now (array)",
        "spark_collectives.Communicator.recoveries attribute is gone",
    ]


@pytest.mark.parametrize(
    ("old", "new", "is_break"),
    [
        ("(a, b=1)", "(a, b=1, c=2, *, d=3)", False),
        ("(a, *, b=1)", "(a=0, b=1)", False),
        ("(a, /)", "(renamed, /)", False),
        ("(a, b=1)", "(a, renamed=1)", True),
        ("(a, b)", "(b, a)", True),
        ("(a, b=1)", "(a, b=2)", True),
        ("(a, b=1)", "(a, b)", True),
        ("(a, b=1)", "(a, *, b=1)", True),
        ("(a, b=1)", "(a, /, b=1)", True),
        ("(a, b=1)", "(a, c=2, b=1)", True),
        ("(a)", "(a, *, b)", True),
        ("(*rest)", "()", True),
        ("(*rest)", "(a=1, *rest)", True),
    ],
)
def test_python_signatures(old: str, new: str, is_break: bool) -> None:
    assert bool(python_api.breaks([f"f function{old}"], [f"f function{new}"])) == is_break


def test_settings_report_a_removed_key_and_another_default() -> None:
    removed, changed, refused = settings.breaks(
        ["spark.collectives.removed=1", "spark.collectives.timeout=7s"]
    )
    assert removed == "spark.collectives.removed=1 is not in docs/settings.md"
    assert changed == "spark.collectives.timeout=7s is not in docs/settings.md"
    assert refused.startswith("spark.collectives.removed=1 is refused")


@pytest.mark.parametrize(
    "command",
    [
        "io.sparkcollectives.tools.Bench -b 8",
        "io.sparkcollectives.tools.Doctor --all",
        "io.sparkcollectives.examples.Main stats",
        "python/benchmarks/all_reduce.py --rounds 1",
    ],
)
def test_commands_report_a_removed_flag(command: str) -> None:
    (problem,) = commands.breaks([f"{command} --removed=1"])
    assert "--removed" in problem.partition(" is refused: ")[2]
