"""Stands in for Node and npm, so that SForge's own install commands install a program of the operator's."""

import io
import tarfile
from pathlib import Path

from ecg_edgebench.errors import CannotDo

_FOLDER = "/tmp/agent-program"
# The commands add a version and a file's name to it, which after the # mean nothing.
NODE_MIRROR = f"file://{_FOLDER}/node.tar.xz#"


def by_name(given: Path | None, names: set[str]) -> dict[str, Path]:
    """A file is the program of the only agent. A folder holds each agent's, under its name."""
    if given is None:
        return {}
    if given.is_file() and len(names) == 1:
        return dict.fromkeys(names, given)
    if not all((given / name).is_file() for name in names):
        raise CannotDo(f"Give --agent-program a folder that holds {' and '.join(sorted(names))}.")
    return {name: given / name for name in names}


def _node_archive(name: str) -> bytes:
    """Laid out as Node's own. Its `npm` installs one program, whatever it is asked for."""
    target = f"/usr/local/bin/{name}"
    script = f"#!/bin/sh\nmv {_FOLDER}/program {target} && chmod 755 {target} && rm -r {_FOLDER}\n".encode()
    buffer, member = io.BytesIO(), tarfile.TarInfo("node/bin/npm")
    member.size, member.mode = len(script), 0o755
    with tarfile.open(fileobj=buffer, mode="w:xz") as archive:
        archive.addfile(member, io.BytesIO(script))
    return buffer.getvalue()


def files(program: Path, name: str) -> dict[str, bytes]:
    """For the agent's container, by path."""
    return {f"{_FOLDER}/node.tar.xz": _node_archive(name), f"{_FOLDER}/program": program.read_bytes()}
