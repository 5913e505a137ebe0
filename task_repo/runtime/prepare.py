"""`python -m runtime.prepare DATA [PART...]`: build the parts that are missing or damaged."""

import fcntl
import os
import shutil
import signal
import sys
from pathlib import Path

from runtime.build import Build
from runtime.faults import Fault, located
from runtime.parts import Part
from runtime.settings import Settings, load_settings, resolve


def prepare(settings: Settings, data: Path, names: list[str]) -> None:
    data.mkdir(parents=True, exist_ok=True)
    lock = os.open(data, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a second build waits here, then finds the work done
        for name in names:
            try:
                Part(data / settings.parts[name]["folder"]).verify()
            except Fault:
                _build(settings, data, name)
        # Raw files hold labels of records outside the part, so they must not stay in an image.
        shutil.rmtree(data / ".downloads", ignore_errors=True)
    finally:
        os.close(lock)


def _build(settings: Settings, data: Path, name: str) -> None:
    print(f"Preparing {name}", file=sys.stderr, flush=True)
    unfinished, target = data / ".unfinished", data / settings.parts[name]["folder"]
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    try:
        build = Build(settings, name, unfinished, data / ".downloads")
        resolve(settings.parts[name]["builder"])(build)
        build.finish()
        shutil.rmtree(target, ignore_errors=True)
        unfinished.rename(target)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def main(data: str, *names: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = load_settings()
    try:
        prepare(settings, Path(data), list(names or settings.parts))
    except (Fault, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except Exception as error:
        print(f"error: {located(error)}. Check the builder and the files that it reads.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
