"""Figures that the page derives from a result, and how it writes numbers."""

import math
from typing import Any

Z_95 = 1.959964


def finite(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"a number is missing, or is {value!r}")
    return float(value)


def fixed(value: object, digits: int = 1, sign: str = "") -> str:
    return f"{finite(value):{sign},.{digits}f}"


def size(count: object) -> str:
    amount = finite(count)
    for unit, step in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if amount >= step:
            return f"{amount / step:,.1f} {unit}"
    return f"{amount:.0f} B"


def percent(part: object, whole: object) -> float:
    return 100 * finite(part) / finite(whole) if whole else 0.0


def wilson(hits: int, count: int) -> list[float]:
    """The 95% interval of a share, in per cent, for independent trials."""
    centre = hits + Z_95**2 / 2
    half = Z_95 * math.sqrt(hits * (count - hits) / count + Z_95**2 / 4)
    return [max(0.0, min(100.0, 100 * (centre + side * half) / (count + Z_95**2))) for side in (-1, 1)]


def record_rows(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """Each record's hits and false calls by scored class, the record with most errors first."""
    scored = [metrics["classes"].index(name) for name in metrics["per_class"]]
    rows = []
    for record in metrics["per_record"]:
        matrix = record["confusion"]
        cells = [
            {
                "hits": matrix[at][at],
                "beats": sum(matrix[at]),
                "false": sum(matrix[other][at] for other in scored if other != at),
            }
            for at in scored
        ]
        totals = {key: sum(cell[key] for cell in cells) for key in ("hits", "beats")}
        rows.append({"name": record["name"], "classes": cells, **totals})
    return sorted(rows, key=lambda row: row["hits"] - row["beats"])


def label_rows(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """Each label with its training counts, from the head to the tail."""
    sites = metrics.get("training_positives", {})
    rows = [
        label | {"by_site": {site: counts[at] for site, counts in sites.items()}}
        for at, label in enumerate(metrics["per_label"])
    ]
    return sorted(rows, key=lambda row: -sum(row["by_site"].values()))
