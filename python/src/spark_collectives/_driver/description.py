"""An operator, as a classic session and Spark Connect both send it to the JVM."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame

from spark_collectives._driver.reduction import Reduction


@dataclass(frozen=True)
class GroupOptions:
    """How an operator's group is to run. The JVM's record of this name has the same fields."""

    ranks: int | None = None
    #: In ISO 8601.
    timeout: str | None = None
    balanced: bool = False
    checkpoint_dir: str | None = None
    #: Whether the function launches a training process, to which the rank leaves its GPU.
    training: bool = False


@dataclass(frozen=True, eq=False)
class Description:
    """The JVM's ``OperatorDescription``, and what travels beside it as Spark's own objects."""

    operator: str
    options: GroupOptions
    inputs: Sequence[DataFrame]
    reductions: Sequence[Reduction] = ()
    #: A ``StructType`` in JSON, or else DDL.
    schema: str | None = None
    function: Callable[..., object] | None = None
    function_name: str = ""

    def expressions(self) -> list[Column]:
        """Return each ``Column`` that is reduced, once."""
        columns = (reduction._column for reduction in self.reductions)
        return list({id(each): each for each in columns if isinstance(each, Column)}.values())

    def to_json(self) -> str:
        indices = {id(column): index for index, column in enumerate(self.expressions())}
        reductions = [
            {
                "kind": each._kind.upper(),
                "column": each._column if isinstance(each._column, str) else None,
                "expression": indices.get(id(each._column)),
                "name": each._name,
            }
            for each in self.reductions
        ]
        return json.dumps(
            {
                "operator": self.operator.upper(),
                "options": _in_camel_case(vars(self.options)),
                "reductions": reductions,
                "schema": self.schema,
                "functionName": self.function_name,
            }
        )


def _in_camel_case(fields: dict[str, Any]) -> dict[str, Any]:
    return {name[0] + name.title().replace("_", "")[1:]: value for name, value in fields.items()}
