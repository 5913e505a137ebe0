"""Draw the worst error of score.py's last run on ECG paper, with the reconstruction over the original."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

WORST = Path(__file__).with_name("runs") / "worst.npz"
MM_A_SECOND, MM_A_MILLIVOLT = 25, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="worst.png")
    out = parser.parse_args().out
    if not WORST.exists():
        parser.error("there is nothing to draw yet. Run `python score.py` on a lossy group first")
    worst, figure = np.load(WORST), Figure(figsize=(16, 7), layout="constrained")
    axes, level = figure.subplots(), np.median(worst["original"])
    seconds = worst["second"] + np.arange(len(worst["original"])) / worst["fs"]
    axes.plot(seconds, worst["original"] - level, color="black", linewidth=1, label="original")
    axes.plot(seconds, worst["decoded"] - level, color="royalblue", linewidth=1, label="reconstruction")
    for axis, millimetres in ((axes.xaxis, MM_A_SECOND), (axes.yaxis, MM_A_MILLIVOLT)):
        axis.set_major_locator(MultipleLocator(5 / millimetres))
        axis.set_minor_locator(MultipleLocator(1 / millimetres))
    axes.grid(which="major", color="lightcoral")
    axes.grid(which="minor", color="mistyrose")
    low, high = axes.get_ylim()
    axes.set(
        aspect=MM_A_MILLIVOLT / MM_A_SECOND, xlabel="s", ylabel="mV", ylim=(min(low, -0.5), max(high, 0.5))
    )
    where = f"{worst['group']}, record {worst['record']}, lead {worst['lead'] + 1}"
    axes.set_title(f"{where}: an RMS error of {worst['error']:.0f} \u00b5V over a tenth of a second")
    axes.legend()
    figure.savefig(out)
    print(f"Wrote {out}")


if __name__ == "__main__":
    main()
