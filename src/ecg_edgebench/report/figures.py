"""How a page writes numbers. Templates get these, and nothing else of Python."""

import math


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


def duration(seconds: object) -> str:
    amount = finite(seconds)
    unit, step = next(((u, s) for u, s in (("h", 3600), ("min", 60)) if amount >= s), ("s", 1))
    return f"{amount / step:,.1f} {unit}"


def dollars(amount: object, *, metered: bool = True) -> str:
    if amount is None:
        return "unknown"
    digits = 4 if 0 < finite(amount) < 0.1 else 2
    return ("" if metered else "\N{GREATER-THAN OR EQUAL TO}") + fixed(amount, digits)


def percent(part: object, whole: object) -> float:
    return 100 * finite(part) / finite(whole) if whole else 0.0


def wilson(hits: int, count: int) -> list[float]:
    """The 95% interval of a share, in per cent, for independent trials."""
    from scipy.stats import binomtest  # slow to import, and few pages need it

    return [100 * edge for edge in binomtest(hits, count).proportion_ci(method="wilson")]


def rows(value: object, digits: int, path: str = "") -> list[tuple[str, str]]:
    """A task's own metrics as names and short texts, for a task that brings no section."""
    if isinstance(value, dict):
        return [row for key, each in value.items() for row in rows(each, digits, f"{path} {key}".strip())]
    if isinstance(value, list):
        plain = len(value) <= 12 and not any(isinstance(each, dict | list) for each in value)
        return [
            (
                path,
                ", ".join(rows(each, digits)[0][1] for each in value) if plain else f"{len(value)} entries",
            )
        ]
    return [(path, f"{value:,.{digits}f}" if isinstance(value, float) else str(value)[:400])]
