"""The global names through which one cell of a notebook depends on another."""

import dis
from types import CodeType


def analyze_names(source: str) -> tuple[set[str], set[str]]:
    """Return the global names that a cell assigns, and those that it needs from other cells."""
    assigned: set[str] = set()
    required: set[str] = set()

    def visit(code: CodeType, local_names: set[str]) -> None:
        for instruction in dis.get_instructions(code):
            name, operation = instruction.argval, instruction.opname
            if operation == "STORE_GLOBAL":
                assigned.add(name)
            elif operation == "STORE_NAME":  # in the cell itself, or in a class body
                local_names.add(name)
            elif operation == "LOAD_GLOBAL" or (  # a function reads it later, when it is called
                operation == "LOAD_NAME" and name not in local_names
            ):
                required.add(name)
            elif isinstance(name, CodeType):
                visit(name, set())

    visit(compile(source, "<cell>", "exec"), assigned)
    return assigned, required
