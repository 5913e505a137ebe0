"""Which mirror is set, its login, and where a dataset lies in a mirror's folder."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

from ..faults import Fault

MIRROR_VARIABLE = "ECG_EDGEBENCH_MIRROR"
# SForge passes builds no variable of ours, but it does pass extra hosts.
MIRROR_HOST = "ecg-edgebench-mirror.test"
# For sources that are the author's own folders: on their machine, and in an image's build.
FOLDERS_VARIABLE = "ECG_EDGEBENCH_FOLDERS"
FOLDERS_HOST = "ecg-edgebench-folders.test"

# People paste a password as it is, with its slashes and at signs. After a port, an at sign is the path's.
_WITH_LOGIN = re.compile(r"(https?://)([^/:]*(?::(?!\d+/).*)?)@([^@]*)", re.IGNORECASE)


def split_login(url: str) -> tuple[str, str | None]:
    """The address as it may be shown, and its `user:password`.

    >>> split_login("https://ann:p%40ss@example.org/ecg")
    ('https://example.org/ecg', 'ann:p@ss')
    """
    found = _WITH_LOGIN.fullmatch(url)
    return (found[1] + found[3], unquote(found[2])) if found else (url, None)


def mirror_and_login() -> tuple[str | None, str | None]:
    if mirror := os.environ.get(MIRROR_VARIABLE, "").strip():
        return split_login(mirror)
    hosts = Path("/etc/hosts")
    if hosts.exists() and MIRROR_HOST in hosts.read_text(errors="replace").split():
        return f"http://{MIRROR_HOST}", None
    return None, None


def configured_mirror() -> str | None:
    """Without its login."""
    return mirror_and_login()[0]


def own_folder(dataset: str) -> Path | None:
    """None in an image's build, to which the host serves it."""
    folder = json.loads(os.environ.get(FOLDERS_VARIABLE, "{}")).get(dataset)
    return Path(folder) if folder else None


def is_remote(mirror: str | None) -> bool:
    """Whether files have to be downloaded, with this mirror or without one."""
    return mirror is None or mirror.lower().startswith(("http://", "https://"))


def dataset_folder(root: Path, dataset: str) -> Path | None:
    """`wget -r` and unpacked archives put a folder or two above the datasets."""
    found = next(filter(None, (sorted(root.glob("*/" * up + dataset)) for up in range(3))), [])
    if len(found) > 1:
        raise Fault(f"The mirror {root} holds {dataset} more than once. Keep one, or name a folder below it.")
    return found[0] if found else None
