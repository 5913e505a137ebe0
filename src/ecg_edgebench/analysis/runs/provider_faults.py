"""Which failures of a request are the provider's. One that the model's own work caused is not."""

import re

from ecg_edgebench.analysis import keys
from ecg_edgebench.results.requests import Fault

MAX_QUOTED = 200  # characters of a provider's words
IN_WORDS: dict[Fault, str] = {
    "key": "a refused key",
    "credit": "a lack of credit",
    "model": "an unknown model",
    "rate_limit": "a rate limit",
    "outage": "an outage",
}
_BY_STATUS: dict[int, Fault] = {
    401: "key",
    402: "credit",
    403: "key",
    404: "model",
    408: "outage",
    429: "rate_limit",
}
_CREDIT = re.compile(r"credit|billing|quota|insufficient.balance|usage limit", re.IGNORECASE)
_BY_WORDS: dict[Fault, str] = {  # for an error without a status
    "key": r"api.?key|unauthorized|authentication",
    "rate_limit": r"rate.?limit|too many requests",
    "outage": r"connect|timed out|overloaded|high demand|at capacity|sending request",
}
_MODEL = re.compile(r"model.{0,80}(not found|not exist|not supported)|invalid model", re.IGNORECASE)


def fault_of(status: int | None, words: str = "") -> Fault | None:
    """None for such errors as a prompt that is too long, or one that is refused for what it says."""
    if _CREDIT.search(words):
        return "credit"
    if status and (status >= 500 or status in _BY_STATUS):
        return _BY_STATUS.get(status, "outage")
    if _MODEL.search(words):
        return "model"
    named = (fault for fault, signs in _BY_WORDS.items() if re.search(signs, words, re.IGNORECASE))
    return None if status else next(named, None)


def quoted(words: str) -> str:
    """A provider may repeat the key that it refuses."""
    return " ".join(keys.masked(words).split())[:MAX_QUOTED]


def cause(fault: Fault, status: int | None, words: str | None) -> str:
    told = [f"HTTP {status}" if status else "", quoted(words or "")]
    return f"{IN_WORDS[fault]} ({': '.join(filter(None, told))})" if any(told) else IN_WORDS[fault]
