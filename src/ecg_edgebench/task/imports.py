"""Which of a bundle's files some code leads to, found without running any of it."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Mapping

# As in "public.adapter:Adapter", a command line, or a path in the instructions.
_MENTION = re.compile(r"\b(?:runtime|kits|public|judge|audit)(?:[./]\w+)+")


def mentioned(text: str) -> list[str]:
    return [found.removesuffix(".py").replace("/", ".") for found in _MENTION.findall(text)]


@functools.cache
def _named_by(file: str, text: str) -> tuple[str, ...]:
    """What it imports, or names in a string. Docstrings and imports for types do not count."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # whatever runs it will say so
        return tuple(mentioned(text))
    idle: set[ast.AST] = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            idle.update(node.body)
    names: list[str] = []
    for node in (node for node in nodes if node not in idle):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = [*file.split("/")[: -node.level or 0], *filter(None, [node.module])]
            names += [".".join([*package, alias.name]) for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names += mentioned(node.value)
    return tuple(names)


def _files_of(name: str, files: Mapping[str, str]) -> Iterator[str]:
    """The module, and the packages above it. The name may go on to something inside the module."""
    parts = name.split(".")
    for stem in ("/".join(parts[:end]) for end in range(1, len(parts) + 1)):
        if found := next((file for file in (f"{stem}.py", f"{stem}/__init__.py") if file in files), None):
            yield found


def reachable(files: Mapping[str, str], modules: Iterable[str], roots: Iterable[str] = ()) -> set[str]:
    """The files of these modules, the files `roots`, and all that they lead to."""
    found: set[str] = set()
    pending = [*roots, *(file for module in modules for file in _files_of(module.partition(":")[0], files))]
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            names = (
                (file.removesuffix(".py").replace("/", "."), *_named_by(file, files[file]))
                if file.endswith(".py")
                else ()
            )
            pending += [other for name in names for other in _files_of(name, files)]
    return found
