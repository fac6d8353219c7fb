"""Finds the Python blocks of the manual's pages."""

import ast
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *``` *python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)

#: What blocks may use without defining it. It is text, so that it can run on a rank too.
CONTEXT = """
import numpy as np

weights, rate, steps = np.ones(2), 0.1, 3

def local_gradient(at):
    return 2 * at

def build_model():
    import torch
    return torch.nn.Linear(2, 3)

def loss_of(scores, labels):
    import torch
    return torch.nn.functional.cross_entropy(scores, labels)
"""


@dataclass(frozen=True)
class Sample:
    page: str
    line: int
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def source(self):
        """The code on the same lines as in its page, which tracebacks then name."""
        return "\n" * (self.line - 1) + self.code

    @property
    def is_for_a_rank(self):
        """Whether it uses a communicator that is not a parameter of its own functions."""
        nodes = list(ast.walk(ast.parse(self.code)))
        uses = any(isinstance(node, ast.Name) and node.id == "comm" for node in nodes)
        return uses and not any(isinstance(node, ast.arg) and node.arg == "comm" for node in nodes)


def samples_of(page):
    text = page.read_text()
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(1)) + 1
        yield Sample(str(page.relative_to(CHECKOUT)), line, textwrap.dedent(block[1]))
