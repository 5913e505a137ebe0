"""Draw a training record to a PNG file: a labelled strip, and its beats laid over each other by class."""

import argparse

import numpy as np
from dataset import load_train
from matplotlib.figure import Figure

from kits.beats.record import Record
from runtime.settings import load_settings

OVERLAID_BEATS = 30


def draw(record: Record, start: float, seconds: float, window: list[int]) -> Figure:
    assert record.labels is not None
    figure = Figure(figsize=(14, 8), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
    samples = np.arange(int(start * record.fs), min(int((start + seconds) * record.fs), len(record.signal)))
    shown = np.isin(record.beats, samples)
    for lead, axes in enumerate(top.subplots(len(record.leads), 1, sharex=True, squeeze=False)[:, 0]):
        axes.plot(samples / record.fs, record.signal[samples, lead], linewidth=0.8)
        axes.set_ylabel(f"{record.leads[lead]} (mV)")
        for beat, label in zip(record.beats[shown], record.labels[shown], strict=True):
            axes.annotate(label, (beat / record.fs, 0.9), xycoords=("data", "axes fraction"), color="crimson")
    top.suptitle(f"Record {record.name}, in seconds")
    offsets, present = np.arange(-window[0], window[1]), np.unique(record.labels)
    for label, axes in zip(
        present, bottom.subplots(1, len(present), sharey=True, squeeze=False)[0], strict=True
    ):
        beats = record.beats[record.labels == label]
        some = beats[:: max(1, len(beats) // OVERLAID_BEATS)]
        axes.plot(offsets / record.fs, record.signal[some[:, None] + offsets, 0].T, color="black", alpha=0.2)
        axes.set_title(f"{label}: {len(beats)} beats")
    return figure


def main() -> None:
    records = {record.name: record for record in load_train()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", choices=records)
    parser.add_argument("--start", type=float, default=0, help="second at which the strip starts")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--out", default="beats.png")
    arguments = parser.parse_args()
    record = records[arguments.record]
    if not 0 <= arguments.start < len(record.signal) / record.fs:
        parser.error(f"--start must lie between 0 and {len(record.signal) // record.fs}")
    draw(record, arguments.start, arguments.seconds, load_settings().protocol["window"]).savefig(
        arguments.out
    )
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
