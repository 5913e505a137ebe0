"""Which failures are the provider's, in which words, and how long to wait after one."""

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx2
from pydantic import JsonValue

from ecg_edgebench.gateway.provider import Provider
from ecg_edgebench.results.requests import Fault

SHOWN_CHARACTERS = 300
MOST_READ_CHARACTERS = 4000
LONGEST_PAUSE_SECONDS = 30
LONGEST_ASKED_SECONDS = 900
IN_WORDS: dict[Fault, str] = {
    "key": "the provider refuses the key",
    "credit": "the account has no credit left",
    "model": "the provider does not serve this model",
    "rate_limit": "the provider limits the rate",
    "outage": "the provider is failing",
}
_CREDIT = re.compile(
    r"credit balance|insufficient[ _](quota|credit|balance|funds)|billing_(error|hard_limit|not_active)"
    r"|exceeded your current quota|(usage|spend|spending) limit",
    re.IGNORECASE,
)
_MODEL = re.compile(
    r"model_not_found|not_found_error.*\bmodel\b|(invalid|unknown|not a valid) model"
    r"|\bmodel\b.{0,100}(does not exist|not exist|not found)",
    re.IGNORECASE,
)
_ACCOUNT = re.compile(r"(organization|account)\b.{0,30}(disabled|deactivated|suspended)", re.IGNORECASE)
_CONTENT = re.compile("moderation|flagged|content.policy|safety", re.IGNORECASE)
_RATE = re.compile("rate.limit", re.IGNORECASE)
_OUTAGE = re.compile("overloaded|api_error|server_error|timeout|unavailable", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    fault: Fault
    message: str  # the provider's own, without the key
    asked_seconds: float = 0  # by Retry-After

    def __str__(self) -> str:
        return f'{IN_WORDS[self.fault]}: "{self.message}"'

    def pause(self, waited: float) -> float:
        """A tenth of the time already lost, so that waiting never adds much to a failure's own length."""
        return max(self.asked_seconds, min(max(1, waited / 10), LONGEST_PAUSE_SECONDS))


def fault_of(status: int, said: str) -> Fault | None:
    """None if the request itself is at fault. An error within a stream comes under the status 200."""
    if status == 402 or _CREDIT.search(said):
        return "credit"
    if status < 500 and _MODEL.search(said):
        return "model"
    if status == 401 or _ACCOUNT.search(said) or (status == 403 and not _CONTENT.search(said)):
        return "key"
    if status == 429 or (status == 200 and _RATE.search(said)):
        return "rate_limit"
    if status == 200:
        return "outage" if _OUTAGE.search(said) else None
    is_the_requests_own = 400 <= status < 500 and status != 408
    return None if status < 300 or is_the_requests_own else "outage"


def words_of(said: str) -> str:
    """The sentence in an error's JSON, on one line."""
    with contextlib.suppress(ValueError, RecursionError):
        content: JsonValue = json.loads(said)
        while isinstance(content, dict):
            content = next(filter(None, map(content.get, ("error", "message", "detail"))), None)
        said = content if isinstance(content, str) else said
    printable = "".join(each if each.isprintable() else " " for each in said[: 10 * SHOWN_CHARACTERS])
    return " ".join(printable.split())[:SHOWN_CHARACTERS]


def asked_seconds(headers: Mapping[str, str]) -> float:
    """Retry-After holds seconds or a date."""
    asked = headers.get("retry-after", "0")
    try:
        is_date = asked[:1].isalpha()
        seconds = parsedate_to_datetime(asked).timestamp() - time.time() if is_date else float(asked)
    except ValueError:
        return 0
    return min(max(0, seconds), LONGEST_ASKED_SECONDS) if math.isfinite(seconds) else 0


def failure_of(response: httpx2.Response, said: str, provider: Provider) -> Failure | None:
    if not (fault := fault_of(response.status_code, said[:MOST_READ_CHARACTERS])):
        return None
    message = words_of(provider.without_key(said)) or f"HTTP {response.status_code}"
    return Failure(fault, message, asked_seconds(response.headers))


def lost_connection(error: httpx2.RequestError, provider: Provider) -> Failure:
    return Failure("outage", words_of(provider.without_key(f"{type(error).__name__}: {error}")).rstrip(":"))
