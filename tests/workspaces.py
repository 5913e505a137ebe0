"""An agent's workspace on this machine, as its image would hold it."""

import subprocess
import sys

from ecg_edgebench.files import write_tree
from ecg_edgebench.task import bundles


def workspace(task, folder, cohort="smoke"):
    """Gives a function that runs Python there."""
    folder.mkdir()
    write_tree(folder, (work := bundles.package(task, cohort).work).files)

    def python(*arguments):
        return subprocess.run(
            [sys.executable, *map(str, arguments)], cwd=folder, capture_output=True, text=True
        )

    prepared = python(*bundles.PREPARE, "data")
    assert prepared.returncode == 0, prepared.stderr
    for name in work.only_to_build:
        (folder / name).unlink()
    return python
