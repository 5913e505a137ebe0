"""A hospital's own recordings: a folder with `signals.npy` and `labels.npy`."""

from pathlib import Path

import numpy as np

from federation_app import PROTOCOL, Failed
from public.sites import Site


def files_in(folder: Path) -> dict[str, Path]:
    return {kind: folder / f"{kind}.npy" for kind in ("signals", "labels")}


def read_site(name: str, folder: Path) -> Site:
    advice = "prepare_site.py writes them"
    try:
        signals, labels = (np.load(path, mmap_mode="r") for path in files_in(folder).values())
    except (OSError, ValueError, EOFError) as error:
        raise Failed(f"its folder has no readable signals.npy and labels.npy; {advice}") from error
    shape = (len(PROTOCOL["leads"]), PROTOCOL["samples"])
    if signals.dtype != np.float16 or signals.shape[1:] != shape or not len(signals):
        raise Failed(
            f"signals.npy must be float16, of shape (n, {shape[0]}, {shape[1]}) with n > 0; {advice}"
        )
    if (
        labels.dtype != np.uint8
        or labels.shape != (len(signals), len(PROTOCOL["labels"]))
        or labels.max() > 1
    ):
        raise Failed(f"labels.npy must be uint8, 0 or 1, of shape (n, {len(PROTOCOL['labels'])}); {advice}")
    if not all(np.isfinite(signal).all() and signal.any() for signal in signals):
        raise Failed("signals.npy has a recording with NaN or no signal; prepare_site.py leaves those out")
    return Site(name, signals, labels)
