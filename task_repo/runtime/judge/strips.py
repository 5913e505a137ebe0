"""A few seconds of ECG for a result's `metrics`, laid out as a report's `strip` draws them."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

TWELVE_LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
LEAST_FS = 180  # 7 samples in a millimetre


def strip(
    signal: NDArray[Any], fs: float, leads: Sequence[str], start: int, seconds: float
) -> dict[str, Any]:
    """From the sample `start` of a (samples, leads) signal in millivolts, with a row for each lead.

    The standard twelve leads stand in three rows of four, above lead II as a rhythm strip, if there is time
    for two seconds of each.

    >>> import numpy as np
    >>> [trace["row"] for trace in strip(np.zeros((5000, 12)), 500, TWELVE_LEADS, 0, 10)["traces"]]
    [0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 3]
    """
    step, names = max(1, int(fs // LEAST_FS)), [lead.lower() for lead in leads]
    shown = signal[start : start + round(seconds * fs) : step].astype(float).round(2)
    rate, quarter = fs / step, len(shown) // 4
    places = [(lead, lead, 0, len(shown)) for lead in range(len(leads))]
    if sorted(names) == sorted(map(str.lower, TWELVE_LEADS)) and quarter >= 2 * rate:
        places = [
            (names.index(name.lower()), at % 3, at // 3 * quarter, quarter)
            for at, name in enumerate(TWELVE_LEADS)
        ] + [(names.index("ii"), 3, 0, len(shown))]
    traces = [
        {
            "lead": leads[lead],
            "row": row,
            "fs": rate,
            "second": round(first / rate, 3),
            "millivolts": shown[first : first + count, lead].tolist(),
        }
        for lead, row, first, count in places
    ]
    return {"start_second": round(start / fs, 3), "traces": traces}
