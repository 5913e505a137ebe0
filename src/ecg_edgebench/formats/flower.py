"""A Flower app: the task's own `flower/` folder, the public code that it needs, and one submission."""

import tomllib
from pathlib import Path

import tomli_w

from ecg_edgebench import base
from ecg_edgebench.bundle import Package, source_files
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text, to_json, write_tree
from ecg_edgebench.paths import child

PUBLIC_CODE = ("public/", "runtime/", "kits/")
# Flower reads these as it starts, before any code of the app could set them.
ENVIRONMENT = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
}


def _app_files(package: Package) -> dict[str, str]:
    task, folder = package.task, child(package.task.folder, "flower")
    if not (folder / "pyproject.toml").is_file():
        raise CannotDo(
            f"{task.id} has no Flower app, as there is no {folder / 'pyproject.toml'}. "
            "Choose a federated task, or export this one to another format."
        )
    files = {path.relative_to(folder).as_posix(): read_text(path) for path in source_files(folder)}
    try:
        project = tomllib.loads(files["pyproject.toml"])
        libraries = [*project["project"]["dependencies"], *base.solution_libraries(task.repo)]
    except (tomllib.TOMLDecodeError, KeyError) as error:
        raise CannotDo(
            f"{folder / 'pyproject.toml'} must be TOML with project.dependencies: {error}."
        ) from error
    project["project"] |= {"version": task.version, "dependencies": libraries}
    return files | {
        "pyproject.toml": tomli_w.dumps(project),
        "requirements.txt": "".join(f"{library}\n" for library in libraries),
        "protocol.json": to_json(task.protocol),
        "flower.env": "".join(f"export {name}={value}\n" for name, value in ENVIRONMENT.items()),
    }


def _submission_files(package: Package, submission: Path) -> dict[str, bytes]:
    """The files beside the topmost `model.py`, if the judge would take them."""
    paths, limits = list(source_files(submission)), package.cohort.limits
    entries = sorted((path for path in paths if path.name.lower() == "model.py"), key=lambda p: len(p.parts))
    if not entries or (len(entries) > 1 and len(entries[0].parts) == len(entries[1].parts)):
        raise CannotDo(
            "The submission must have one model.py at its top. Check it with `ecg-edgebench judge`."
        )
    entry = entries[0]
    names = {path: path.relative_to(entry.parent) for path in paths if path.is_relative_to(entry.parent)}
    for path, name in names.items():
        if path.is_symlink() or not path.is_file():
            raise CannotDo(f"{name} of the submission is a link or special file. Use regular files only.")
        if limits["source_only"] and path.suffix.lower() not in (".py", ".md"):
            raise CannotDo(f"{name} of the submission is no Python source, and this task takes source only.")
    if sum(path.stat().st_size for path in names) > limits["submission_kib"] << 10:
        raise CannotDo(
            f"The submission is over the limit of {limits['submission_kib']} KiB. Make it smaller."
        )
    return {
        "model.py" if path == entry else name.as_posix(): path.read_bytes() for path, name in names.items()
    }


def export(package: Package, out: Path, submission: Path) -> None:
    """Only what the agent may see goes in, since the app is sent to every hospital."""
    code = {name: text for name, text in package.work.files.items() if name.startswith(PUBLIC_CODE)}
    app, solution = _app_files(package), _submission_files(package, submission)
    write_tree(out, code | app)
    for name, content in solution.items():
        (out / "solution" / name).parent.mkdir(parents=True, exist_ok=True)
        (out / "solution" / name).write_bytes(content)
