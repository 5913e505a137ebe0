"""`python -m runtime.prepare DATA [PART...] [--write-mirror DIR]`: build what is missing or damaged."""

import argparse
import errno
import fcntl
import os
import shutil
import sys
from pathlib import Path

from runtime.confinement import linux
from runtime.faults import Fault, full_disk, located
from runtime.parts import Part
from runtime.preparing.build import Build
from runtime.running import lifeline
from runtime.settings import Settings, load_settings, resolve
from runtime.sources import raw_files
from runtime.sources.fetch import Fetcher, Forbidden
from runtime.sources.progress import say

_DOWNLOADS, _UNFINISHED = ".downloads", ".unfinished"


def prepare(
    settings: Settings, data: Path, names: list[str], mirror: Path | None = None, *, in_image: bool = False
) -> None:
    """With `mirror`, parts that have sources are built in any case: only that shows what they read."""
    data.mkdir(parents=True, exist_ok=True)
    downloads, lock = data / _DOWNLOADS, os.open(data, os.O_RDONLY)
    fetcher = Fetcher(settings.sources, downloads)
    fcntl.flock(lock, fcntl.LOCK_EX)  # a second build waits here, then finds the work done
    try:
        whole = {name for name in names if _is_whole(data / settings.parts[name].folder)}
        names = list(dict.fromkeys(names))
        wanted = [name for name in names if name not in whole or (mirror and settings.parts[name].sources)]
        if mirror:
            mirror.mkdir(parents=True, exist_ok=True)
        if mirror or any(settings.parts[name].being_pinned for name in wanted):
            # What a builder remembers there, it does not fetch again.
            shutil.rmtree(downloads / raw_files.SCRATCH, ignore_errors=True)
        builds = [Build(settings, name, data / _UNFINISHED, downloads, fetcher) for name in wanted]
        for build in builds:
            raw_files.claim(downloads, build.name, (settings.sources[name].path for name in build.sources))
        for build in builds:
            build.try_sources()
        while builds:  # each is let go when it is done, with its mapped arrays
            build = builds.pop(0)
            _build(settings, data, build, keep=build.name not in whole, in_image=in_image)
            if mirror:
                own = tuple(f"{each.path}/" for each in settings.sources.values() if each.is_own)
                public = {name: file for name, file in build.fetched.items() if not name.startswith(own)}
                raw_files.copy_to_mirror(public, mirror)
            raw_files.finish(downloads, build.name)
        raw_files.release(downloads, names)
    except OSError as error:
        raise _explained(error, data, fetcher) from error
    finally:
        shutil.rmtree(data / _UNFINISHED, ignore_errors=True)
        if not isinstance(sys.exception(), Forbidden):  # whose message names a folder in there
            raw_files.drop_if_empty(downloads)
        os.close(lock)


def _is_whole(folder: Path) -> bool:
    try:
        Part(folder).verify()
    except Fault:
        return False
    return True


def _build(settings: Settings, data: Path, build: Build, *, keep: bool, in_image: bool) -> None:
    say(f"Preparing {build.name}")
    spec, unfinished = settings.parts[build.name], data / _UNFINISHED
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    builder = resolve(spec.builder)
    build.download_pinned()
    builder(build)
    build.finish(in_image=in_image)
    if keep:
        shutil.rmtree(data / spec.folder, ignore_errors=True)
        unfinished.rename(data / spec.folder)


def _explained(error: OSError, data: Path, fetcher: Fetcher) -> Fault:
    # NumPy reports a write that fell short without its cause.
    short_write = error.errno is None and shutil.disk_usage(data).free < 1 << 20
    if not (short_write or error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return Fault(str(error))
    place = Path(error.filename2 or error.filename or data).absolute()
    if place.is_relative_to(data.absolute()):
        place = data.absolute()
        for download in fetcher.written:
            download.unlink(missing_ok=True)
        shutil.rmtree(data / _DOWNLOADS / raw_files.SCRATCH, ignore_errors=True)
    return full_disk(place)


def main(*arguments: str) -> int:
    parser = argparse.ArgumentParser(prog="python -m runtime.prepare")
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="all of them by default, and then no raw file is kept")
    parser.add_argument("--write-mirror", type=Path, metavar="DIR", help="gets every file that they need")
    given = parser.parse_intermixed_args(arguments)
    lifeline.hold(KeyboardInterrupt())
    # By default a thread in NumPy waits 5 ms at every step for one that is parsing annotations.
    sys.setswitchinterval(0.0002)
    linux.keep_freed_memory()
    settings = load_settings()
    try:
        prepare(
            settings,
            given.data,
            given.parts or list(settings.parts),
            given.write_mirror,
            in_image=not given.parts,
        )
        if not given.parts:
            # An image's build. Raw files hold labels of records outside its parts, so none may stay.
            shutil.rmtree(given.data / _DOWNLOADS, ignore_errors=True)
    except (Fault, OSError) as error:
        say("\n".join([f"error: {error}", *getattr(error, "__notes__", [])]))
        return 2
    except Exception as error:
        say(f"error: {located(error)}. Check the builder and the files that it reads.")
        return 2
    except KeyboardInterrupt:
        return 2
    return 0


if __name__ == "__main__":
    if code := main(*sys.argv[1:]):
        os._exit(code)  # an ordinary exit would wait for threads that are still downloading
