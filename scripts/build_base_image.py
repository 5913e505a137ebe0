"""Build the base image ahead of the tests, which all begin by waiting for it."""

from pathlib import Path

from ecg_edgebench.containers import engine
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness.base_image import ensure_base
from ecg_edgebench.paths import Repo

try:
    print(ensure_base(engine.connect(), Repo(Path(__file__).resolve().parents[1] / "task_repo")))
except CannotDo as error:
    raise SystemExit(f"The base image was not built: {error}") from None
