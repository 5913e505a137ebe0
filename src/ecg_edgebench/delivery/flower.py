"""A Flower app: the task's own `flower/` folder, the public code that it needs, and one submission."""

import tomllib
from pathlib import Path

import tomli_w

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import new_folder, read_text, to_json, write_tree
from ecg_edgebench.paths import child
from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import Package
from ecg_edgebench.task.sources import source_files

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
        libraries = [*project["project"]["dependencies"], *benchmark.solution_libraries(task.repo)]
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


def export(package: Package, out: Path, submission: dict[str, bytes]) -> None:
    """Only what the agent may see goes in, since the app is sent to every hospital."""
    app = _app_files(package)
    with new_folder(out) as folder:
        write_tree(folder, package.public_code | app)
        write_tree(folder / "solution", submission)
