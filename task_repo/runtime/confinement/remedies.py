"""Why a guard could not be applied, and a way on. The judge and `doctor` say the same."""

import os

_WAYS_ON = {
    "task_repos": "Run as root, or enable Landlock.",
    "own_files": "Run as root with Docker's default rights, or allow user namespaces.",
    "landlock": "Use Linux 5.19 or later with Landlock enabled.",
    "limits": "Use a kernel and a container runtime that give processes their limits and their /proc.",
    "no_new_privileges": "Use a container runtime that allows prctl and capset, as Docker's default does.",
}
_NO_LIBRARY = "Install libseccomp (`apt install libseccomp2`) and pyseccomp."
_NO_FILTERS = (
    "The kernel refused the filter, as it does under emulation, such as of amd64 images on Apple Silicon. "
    "Use native images there (`ecg-edgebench generate --platform linux/arm64`), or a kernel with seccomp."
)


def remedy(guard: str, error: Exception) -> str:
    if guard == "seccomp":
        way_on = _NO_LIBRARY if isinstance(error, ImportError | RuntimeError) else _NO_FILTERS
    elif guard == "user":
        way_on = "Run as root." if os.geteuid() else "Give root Docker's default rights, and all user ids."
    else:
        way_on = _WAYS_ON[guard]
    return f"For {guard}: {error}. {way_on}"
