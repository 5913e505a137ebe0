"""Import a submission so that it runs as it did for its author, and explain what cannot."""

import importlib
import re
import sys
import threading
import traceback
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_OUR_PACKAGES = ("runtime", "kits", "public")
_RELATIVE_IMPORT = re.compile(rb"(?:^|[:;]|\xef\xbb\xbf)[ \t]*from[ \t]*\.", re.MULTILINE)


def _holds(folder: Path, module: str) -> bool:
    path = folder.joinpath(*module.split("."))
    return path.with_suffix(".py").is_file() or any(path.rglob("*.py"))


def _give_up_our_names(folder: Path) -> None:
    """Our other modules keep their dotted names, by which pickle finds a record's class."""
    for name in {*_OUR_PACKAGES, *(name for name in sys.modules if name.partition(".")[0] in _OUR_PACKAGES)}:
        if not _holds(folder, name):
            continue
        sys.modules.pop(name, None)
        if name in _OUR_PACKAGES and not any(
            map(Path.is_file, (folder / f"{name}.py", folder / name / "__init__.py"))
        ):
            spec = ModuleSpec(name, None)  # Python would prefer our package to a plain folder
            spec.submodule_search_locations = [str(folder / name)]
            sys.modules[name] = module_from_spec(spec)


def load(folder: Path) -> ModuleType:
    """The `model.py` of a folder called `solution`. Its modules may be imported with or without that name."""
    sys.argv[:] = [str(folder / "model.py")]
    sys.path[:] = [str(folder), str(folder.parent), *sys.path]
    _give_up_our_names(folder)
    if not _RELATIVE_IMPORT.search((folder / "model.py").read_bytes()) or _holds(folder, folder.name):
        return importlib.import_module("model")
    return sys.modules.setdefault("model", importlib.import_module(f"{folder.name}.model"))


def allow_thread_pools() -> None:
    """`ThreadPool` takes a lock between processes that it has no use for, and that needs shared memory."""
    from multiprocessing import context, pool

    class WithinProcess(context.BaseContext):
        def Lock(self) -> Any:
            return threading.Lock()

    def start(self: Any, processes: Any = None, initializer: Any = None, initargs: Any = ()) -> None:
        pool.Pool.__init__(self, processes, initializer, initargs, context=WithinProcess())

    pool.ThreadPool.__init__ = start  # type: ignore[method-assign]


def advice(error: BaseException, folder: Path) -> str:
    """What to write instead, if the judge's own arrangements may have caused this error."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, PermissionError) and files[-1].endswith("multiprocessing/synchronize.py"):
        return (
            "Process pools and their locks need shared memory, which is closed here. "
            "Use `concurrent.futures.ThreadPoolExecutor` or `multiprocessing.pool.ThreadPool`.\n"
        )
    if not isinstance(error, ImportError | AttributeError):
        return ""
    if "relative import" in str(error) and _holds(folder, folder.name):
        return (
            f"With relative imports, the name `{folder.name}` is reserved. Rename your module of that name.\n"
        )
    for name in re.findall(r"'(\w+)[.']", str(error)):
        taken = name in sys.modules and not str(getattr(sys.modules[name], "__file__", "")).startswith(
            str(folder)
        )
        if taken and name != folder.name and _holds(folder, name):
            return f"The name `{name}` is reserved by Python or a library. Rename your module of that name.\n"
    return ""
