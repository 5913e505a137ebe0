"""What this machine has and lacks. Nothing is downloaded, built or left behind."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ecg_edgebench import releases
from ecg_edgebench.delivery import generated
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.guard_trial import try_guards
from ecg_edgebench.judging.part_folders import is_prepared, part_folder
from ecg_edgebench.paths import CACHE_VARIABLE, MIRROR_VARIABLE, Repo, cache_folder
from ecg_edgebench.paths import mirror as configured_mirror
from ecg_edgebench.schema import Stored
from ecg_edgebench.task import benchmark, bundles, sources
from ecg_edgebench.task.loading import load_task

OK, WARNING, MISSING = "ok", "warning", "missing"
IMAGE_PYTHON = (3, 11)
LEAST_GIB, AMPLE_GIB = 1, 10  # for the official cohorts' data; for their images too
LEAST_TEMPORARY_MIB = 32


@dataclass(frozen=True)
class Finding:
    status: str
    message: str
    fix: str | None = None


class Examined(Stored):
    id: str
    status: str
    message: str
    fix: str | None


class Diagnosis(Stored):
    """What `doctor --json` prints."""

    format: int = 1
    ok: bool
    checks: list[Examined]


def _python() -> Finding:
    found = f"Python {platform.python_version()} on {platform.system()}"
    if sys.version_info[:2] == IMAGE_PYTHON:
        return Finding(OK, found)
    wanted = ".".join(map(str, IMAGE_PYTHON))
    return Finding(
        WARNING, f"{found}; the images have {wanted}.", f"Use Python {wanted} to judge as they do."
    )


def _docker() -> Finding:
    from ecg_edgebench.containers import engine

    try:
        client = engine.connect()
    except CannotDo:
        return Finding(
            WARNING,
            "No Docker daemon answers. `baseline` and SForge need one; `judge` does not.",
            "Start Docker, or check DOCKER_HOST and your rights to its socket.",
        )
    with contextlib.closing(client):
        found, native = f"Docker {client.version()['Version']}", engine.native_platform(client)
    if (delivered := generated.delivered_platform(Path.cwd())) == native:
        return Finding(OK, found)
    return Finding(
        WARNING,
        f"{found} runs on {native}, so it emulates the delivery's {delivered} images. Seccomp filters fail "
        "under emulation, and the judge in such an image then refuses to score.",
        f"Run `ecg-edgebench generate --platform {native}`. Agents themselves run only on x86-64.",
    )


def _sforge() -> Finding:
    try:
        version, differing = releases.identify(releases.locate())
    except CannotDo:
        return Finding(
            WARNING, "SForge is not installed. `validate` and `baseline` need it.", releases.INSTALL_HINT
        )
    if differing:
        message = f"This is no known SForge release: it differs from {version} in {', '.join(differing[:3])}."
        return Finding(WARNING, message, releases.INSTALL_HINT)
    if version != releases.FOR_RUNS:
        message = f"SForge {version} serves for `validate`, but not for runs: its admin secret is public."
        return Finding(WARNING, message, releases.INSTALL_HINT)
    return Finding(OK, f"SForge {version}")


def _libraries(repo: Repo) -> Finding:
    pins, problems = benchmark.solution_libraries(repo), []
    for name, _, wanted in (pin.partition("==") for pin in pins):
        try:
            if (found := importlib.metadata.version(name)) != wanted:
                problems.append(f"{name} is {found}, not {wanted}")
        except importlib.metadata.PackageNotFoundError:
            problems.append(f"{name} is not installed")
    if not problems:
        return Finding(OK, f"All {len(pins)} libraries for solutions have the images' versions.")
    message = f"{'; '.join(problems)}. A solution that uses them may fail, or score otherwise, in `judge`."
    return Finding(WARNING, message, f"Run `pip install {' '.join(pins)}`.")


def _disk() -> Finding:
    cache = cache_folder()
    existing = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))
    fix = f"set {CACHE_VARIABLE} to another folder of your own."
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        return Finding(MISSING, f"The cache {cache} cannot be written.", f"Check its rights, or {fix}")
    free = shutil.disk_usage(existing).free / 2**30
    message = f"{free:.1f} GiB free for the cache {cache}"
    if free >= AMPLE_GIB:
        return Finding(OK, message)
    message += f"; data takes about {LEAST_GIB} GiB, and with images about {AMPLE_GIB}."
    return Finding(MISSING if free < LEAST_GIB else WARNING, message, f"Free some space, or {fix}")


def _temporary() -> Finding:
    folder = tempfile.gettempdir()
    free = shutil.disk_usage(folder).free // 2**20
    message = f"{free} MiB free for temporary files in {folder}"
    if free >= LEAST_TEMPORARY_MIB:
        return Finding(OK, message)
    message += f"; a judge needs {LEAST_TEMPORARY_MIB}."
    return Finding(MISSING, message, "Free some space, or set TMPDIR to a folder on another disk.")


def _mirror() -> Finding:
    mirror = configured_mirror()
    if not mirror:
        return Finding(OK, "None is set, so data comes from its publishers (not contacted).")
    if "://" in mirror:  # not shown, as a URL may hold a password
        return Finding(OK, f"{MIRROR_VARIABLE} is a URL (not contacted).")
    if os.path.isdir(mirror):
        return Finding(OK, mirror)
    fix = f"Set {MIRROR_VARIABLE} to a folder that holds <dataset>/<version>/, or unset it."
    return Finding(MISSING, f"{mirror} is no folder, and no other source is tried.", fix)


def _data(repo: Repo, task_folder: Path) -> Finding:
    task = load_task(repo, task_folder)
    cohort = task.official
    fetch = f"Run `ecg-edgebench data {task.id}"
    try:
        bundles.require_pins(task, cohort, cohort.parts)
    except CannotDo:
        return Finding(MISSING, "The official cohort has no pins yet.", f"{fetch} --pin`.")
    code, home = sources.all_code(task), cache_folder() / task.id
    parts = bundles.parts_in(cohort, bundles.JUDGE_ROLES)
    absent = [part.name for part in parts if not is_prepared(part_folder(task, part, code, home))]
    if absent:
        return Finding(
            WARNING, f"Not prepared yet: {', '.join(absent)}. `judge` does so first.", f"{fetch}`."
        )
    return Finding(OK, "The official cohort is prepared.")


def _confinement(repo: Repo) -> Finding:
    elsewhere = "use `judge --docker` for code that you have not read"
    if not (tried := try_guards(repo)):
        fix = f"Run `ecg-edgebench judge TASK starter --cohort smoke` to see why, and {elsewhere}."
        return Finding(WARNING, "A trial of the guards failed.", fix)
    applied, because = tried
    held = f"Submissions are confined by: {', '.join(['process', *filter(applied.get, applied)])}."
    if not (lacking := [name for name in applied if not applied[name]]):
        return Finding(OK, held)
    fixes = "".join(f"{because[name]} " for name in lacking if name in because)
    fix = f"{fixes if sys.platform == 'linux' else 'Use Linux. '}Otherwise, {elsewhere}."
    unguarded = (
        ""
        if applied["user"] or applied["seccomp"]
        else " A submission can change your files' modes and times."
    )
    return Finding(WARNING, f"{held} Not by: {', '.join(lacking)}.{unguarded}", fix)


def _attempt(check: Callable[[], Finding]) -> Finding:
    """One broken task or file must not hide the other findings."""
    try:
        return check()
    except (CannotDo, OSError) as error:
        return Finding(MISSING, str(error), "Correct that, and run `ecg-edgebench doctor` again.")


def examine(repo: Repo) -> Diagnosis:
    findings = {
        "python": _python(),
        "docker": _attempt(_docker),
        "sforge": _attempt(_sforge),
        "libraries": _attempt(lambda: _libraries(repo)),
        "confinement": _attempt(lambda: _confinement(repo)),
        "disk": _attempt(_disk),
        "temporary": _attempt(_temporary),
        "mirror": _mirror(),
    }
    for folder in repo.task_folders():
        findings[f"data.{folder.name}"] = _attempt(functools.partial(_data, repo, folder))
    checks = [Examined(id=name, **dataclasses.asdict(finding)) for name, finding in findings.items()]
    return Diagnosis(ok=all(check.status != MISSING for check in checks), checks=checks)
