"""Which SForge is at hand, judged by its files' hashes. Nothing here runs its code."""

import importlib.util
from pathlib import Path

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import sha256
from ecg_edgebench.schema import Stored, read_stored

FOR_RUNS = "1.1.0"  # 1.0.0's admin secret is a constant in its public source
INSTALL_HINT = f"Install it with `pip install sforge=={FOR_RUNS}`."


class Release(Stored):
    files: dict[str, str]


class Releases(Stored):
    repository: str
    pin: str  # the reference release
    releases: dict[str, Release]


def known_releases() -> Releases:
    return read_stored(Releases, Path(__file__).with_name("releases.json"))


def locate(upstream: Path | None = None) -> Path:
    """The folder of the `sforge` package, in a checkout or as installed."""
    if upstream is not None:
        for folder in (upstream / "sforge", upstream, *sorted(upstream.glob("*/sforge"))):
            if folder.resolve().name == "sforge" and (folder / "harness" / "task_spec.py").is_file():
                return folder.resolve()
        ledger = known_releases()
        raise CannotDo(
            f"{upstream} is no SForge checkout: it has no sforge/harness/task_spec.py. "
            f"Clone {ledger.repository} and check out {ledger.releases[ledger.pin].as_json()['commit']}."
        )
    # A delivery's own sforge/ folder imports as an empty namespace package, which has no origin.
    spec = importlib.util.find_spec("sforge")
    if spec is None or spec.origin is None:
        raise CannotDo(f"SForge is not installed. {INSTALL_HINT}")
    return Path(spec.origin).parent


def hash_files(package: Path) -> dict[str, str]:
    code = (path for path in package.rglob("*") if path.suffix in (".py", ".so", ".pyc") and path.is_file())
    return {
        path.relative_to(package).as_posix(): sha256(path.read_bytes().replace(b"\r\n", b"\n"))
        for path in sorted(code)
        if "__pycache__" not in path.parts
    }


def identify(package: Path) -> tuple[str, list[str]]:
    """The nearest known release, and the files that differ from it."""
    actual = hash_files(package).items()
    differences = {
        version: sorted({name for name, _ in actual ^ release.files.items()})
        for version, release in known_releases().releases.items()
    }
    return min(differences.items(), key=lambda item: len(item[1]))
