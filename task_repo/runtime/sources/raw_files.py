"""What becomes of source files: kept while an unfinished part needs them, or copied into a mirror."""

import contextlib
import filecmp
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from runtime.files import replacing
from runtime.sources.mirrors import dataset_folder

_CLAIMS = ".needed-by"  # a file for each unfinished part, with a line for each dataset that it reads
_FINISHED = ".finished"  # the suffix of a claim whose part is built
SCRATCH = ".scratch"


def claim(downloads: Path, part: str, datasets: Iterable[str]) -> None:
    (downloads / _CLAIMS).mkdir(parents=True, exist_ok=True)
    (downloads / _CLAIMS / part).write_text("\n".join(datasets), encoding="utf-8")


def finish(downloads: Path, part: str) -> None:
    """The next `release` takes this part's files too, even if this run fails later."""
    (downloads / _CLAIMS / part).replace(downloads / _CLAIMS / f"{part}{_FINISHED}")


def release(downloads: Path, parts: list[str]) -> None:
    """Remove the downloads of these and other finished parts, but no dataset that a part still needs."""
    claims = {file: file.read_text(encoding="utf-8").splitlines() for file in downloads.glob(f"{_CLAIMS}/*")}
    done = {file for file in claims if file.name in parts or file.suffix == _FINISHED}
    needed = {dataset for file in claims.keys() - done for dataset in claims[file]}
    for file in done:
        for dataset in set(claims[file]) - needed:
            shutil.rmtree(downloads / dataset, ignore_errors=True)
        file.unlink()
    for entry in downloads.glob("*/"):
        with contextlib.suppress(OSError):
            entry.rmdir()
    if done and {entry.name for entry in downloads.iterdir()} <= {SCRATCH}:
        shutil.rmtree(downloads)


def drop_if_empty(downloads: Path) -> None:
    """Claims on nothing need not outlive a run."""
    kept = (entry for entry in downloads.glob("*") if entry.name != _CLAIMS)
    if not any(entry.is_file() or any(path.is_file() for path in entry.rglob("*")) for entry in kept):
        shutil.rmtree(downloads, ignore_errors=True)


def copy_to_mirror(files: Mapping[str, Path], mirror: Path) -> None:
    """Each file appears whole or not at all, in the folder that the mirror already has for its dataset."""
    folders: dict[str, Path] = {}
    for name, file in files.items():
        dataset = "/".join(name.split("/")[:2])
        if dataset not in folders:
            folders[dataset] = dataset_folder(mirror, dataset) or mirror / dataset
        target = folders[dataset] / name.removeprefix(f"{dataset}/")
        if target.is_file() and (target.samefile(file) or filecmp.cmp(file, target, shallow=False)):
            continue
        try:
            with replacing(target) as partial:
                shutil.copyfile(file, partial)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from error
