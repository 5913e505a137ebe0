"""Which guards must hold before a worker may touch a submission."""

from collections.abc import Mapping
from typing import Literal

from runtime.faults import Fault

# In an image; on the user's own machine; or anywhere, for code that the user vouches for.
Place = Literal["image", "host", "trusted"]

IN_AN_IMAGE = ("user", "limits", "no_new_privileges", "seccomp")
_BETWEEN_WORKERS = ("apart", "own_files")  # only workers that need them try them
_ON_A_HOST = (
    " `ecg-edgebench judge --docker` confines a submission in a container. For code that you have read, "
    "`judge`, `audit` and `compare` take --unconfined."
)


def _required(place: Place, applied: Mapping[str, bool]) -> list[str]:
    if place == "image":
        return [*IN_AN_IMAGE, *_BETWEEN_WORKERS]
    closing_the_users_files = "user" if applied["user"] else "landlock"
    return [closing_the_users_files, "task_repos", "no_new_privileges", "seccomp", *_BETWEEN_WORKERS]


def require_guards(place: Place, applied: Mapping[str, bool], because: Mapping[str, str]) -> None:
    missing = [name for name in _required(place, applied) if not applied.get(name, True)]
    if missing and place != "trusted":
        causes = dict.fromkeys(because.get("landlock" if name == "apart" else name, "") for name in missing)
        raise Fault(
            f"Refusing to score unconfined: could not apply {', '.join(missing)}. {' '.join(causes)}".strip()
            + (_ON_A_HOST if place == "host" else "")
        )
