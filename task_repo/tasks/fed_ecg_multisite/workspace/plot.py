"""Draw the sample to a PNG file: how common each label is at each hospital, and one recording."""

import argparse
from typing import Any

import numpy as np
from dataset import load_sites
from matplotlib.figure import Figure

from public.labels import label_names
from public.sites import Site
from runtime.settings import load_settings

LEAD_SPACING_MV = 2


def draw(sites: list[Site], shown: Site, row: int, protocol: dict[str, Any]) -> Figure:
    figure, names = Figure(figsize=(14, 11), layout="constrained"), np.array(label_names(protocol))
    top, bottom = figure.subplots(2, 1, height_ratios=[1, 4])
    top.imshow([site.labels.mean(0) for site in sites], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (y, x), count in np.ndenumerate(np.array([site.labels.sum(0) for site in sites])):
        top.text(x, y, str(count or ""), ha="center", va="center")
    top.set_xticks(range(len(names)), names)
    top.set_yticks(range(len(sites)), [f"{site.name} ({len(site.labels)})" for site in sites])
    top.set_title("Positives in the sample")
    offsets = -LEAD_SPACING_MV * np.arange(len(protocol["leads"]))
    bottom.plot(np.arange(protocol["samples"]) / protocol["fs"], shown.signals[row].T + offsets, "k", lw=0.6)
    bottom.set_yticks(offsets, protocol["leads"])
    bottom.set_xlabel(f"Seconds; leads are {LEAD_SPACING_MV} mV apart")
    bottom.set_title(f"{shown.name}, row {row}: {', '.join(names[shown.labels[row] == 1])}")
    return figure


def main() -> None:
    sites = {site.name: site for site in load_sites()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", nargs="?", choices=sites, default=next(iter(sites)))
    parser.add_argument("row", nargs="?", type=int, default=0)
    parser.add_argument("--out", default="sites.png")
    arguments = parser.parse_args()
    site = sites[arguments.site]
    if not 0 <= arguments.row < len(site.labels):
        parser.error(f"row must be from 0 to {len(site.labels) - 1}")
    try:
        draw(list(sites.values()), site, arguments.row, load_settings().protocol).savefig(arguments.out)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {arguments.out}: {error}")
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
