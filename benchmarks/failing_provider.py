"""The scripted model as a provider on the loopback: it wants a key, counts tokens, and fails when told to.

Statuses, error types and codes follow Anthropic's and OpenAI's API references.
"""

import contextlib
import functools
import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ecg_edgebench.studies import scripted_model
from ecg_edgebench.studies.scripted_model import ScriptedModel, as_stream
from ecg_edgebench.studies.scripted_replies import Conversation, Event, Messages

KEY = "made-up-key-0123456789abcdef"
STREAM = {"Content-Type": "text/event-stream"}
# For each fault: Anthropic's status, type and words, and then OpenAI's status, code and words.
ERRORS = {
    "key": (
        (401, "authentication_error", "invalid x-api-key"),
        (401, "invalid_api_key", "Incorrect API key provided: {key}."),
    ),
    "model": (
        (404, "not_found_error", "model: {model}"),
        (404, "model_not_found", "The model `{model}` does not exist or you do not have access to it."),
    ),
    "credit": (
        (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
        (429, "insufficient_quota", "You exceeded your current quota, please check your plan and billing."),
    ),
    "rate_limit": (
        (429, "rate_limit_error", "This request would exceed your organization's rate limit."),
        (429, "rate_limit_exceeded", "Rate limit reached for {model}."),
    ),
    "overloaded": ((529, "overloaded_error", "Overloaded"), (503, "server_error", "Please try again later.")),
    "too_long": (
        (400, "invalid_request_error", "prompt is too long"),
        (400, "context_length_exceeded", "Your input exceeds the context window of this model."),
    ),
}


@dataclass
class Provider:
    model: ScriptedModel
    url: str = ""
    unknown_models: tuple[str, ...] = ("mistyped",)
    # Gives one of ERRORS, or hang_up, break_off, error_first, error_later, no_usage or None.
    fault: Callable[[Conversation], str | None] = lambda asked: None
    retry_after: str = "2"
    gap_seconds: float = 0  # between a reply's events
    idle_tokens: int = 0  # written in each reply once the script is through, so that a budget ends the run
    keeps_requests: bool = True
    requests: list[bytes] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)  # of the last one
    tokens: Counter[str] = field(default_factory=Counter)  # of the agents' requests, under the log's names
    counting: threading.Lock = field(default_factory=threading.Lock)

    def fail_for(self, fault: str, seconds: float, once: Callable[[Conversation], object]) -> list[float]:
        """From the first request for which `once` holds. Gives a list that then has that time."""
        began: list[float] = []

        def during(asked: Conversation) -> str | None:
            if not began and once(asked):
                began.append(time.time())
            return fault if began and time.time() < began[0] + seconds else None

        self.fault = during
        return began

    def count(self, events: list[Any]) -> None:
        if opening := events[0].get("message"):
            told = opening["usage"] | events[-2]["usage"]
            cached = told["cache_read_input_tokens"]
            own = {"input": told["input_tokens"], "cache_write": told["cache_creation_input_tokens"]}
        else:
            told = events[-1]["response"]["usage"]
            cached = told["input_tokens_details"]["cached_tokens"]
            own = {"input": told["input_tokens"] - cached} | {
                "reasoning": told["output_tokens_details"]["reasoning_tokens"]
            }
        with self.counting:
            for kind, count in (own | {"cache_read": cached, "output": told["output_tokens"]}).items():
                self.tokens[f"{kind}_tokens"] += count


def _without_usage(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    return {key: _without_usage(value) for key, value in content.items() if key != "usage"}


class _Api(scripted_model.Api):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, provider: Provider, *arguments: Any) -> None:
        self.provider = provider
        super().__init__(provider.model, *arguments)

    def _error(self, fault: str, asked: Conversation) -> tuple[int, Event]:
        status, kind, words = ERRORS[fault][not isinstance(asked, Messages)]
        message = words.format(model=asked.model, key=self.headers["Authorization"].removeprefix("Bearer "))
        if isinstance(asked, Messages):
            return status, {"type": "error", "error": {"type": kind, "message": message}}
        return status, {"error": {"message": message, "type": kind, "param": None, "code": kind}}

    def _stream(self, events: list[Event], *, whole: bool = True) -> None:
        self.send_response(200)
        for name, value in (STREAM | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in (as_stream([event]) for event in events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            time.sleep(self.provider.gap_seconds)
        self.wfile.write(b"0\r\n\r\n" if whole else b"")
        self.close_connection = not whole

    def answer(self, asked: Conversation) -> None:
        provider = self.provider
        provider.headers = {name.lower(): value for name, value in self.headers.items()}
        if provider.keeps_requests:
            provider.requests.append(json.dumps(asked.request).encode())
        if self.headers["Authorization"] != f"Bearer {KEY}":
            fault: str | None = "key"
        else:
            fault = "model" if asked.model in provider.unknown_models else provider.fault(asked)
        if fault in ERRORS:
            status, error = self._error(fault, asked)
            waiting = {"Retry-After": provider.retry_after} if fault == "rate_limit" else {}
            self.send(status, json.dumps(error).encode(), {"Content-Type": "application/json"} | waiting)
        elif fault == "hang_up":
            self.close_connection = True
        else:
            self._reply(asked, fault)

    def _reply(self, asked: Conversation, fault: str | None) -> None:
        events = self.model.events(asked)
        if self.model.is_through and self.provider.idle_tokens:
            last: Any = events[-2] if isinstance(asked, Messages) else events[-1]["response"]
            last["usage"]["output_tokens"] = self.provider.idle_tokens
        failure = {"type": "error"} | self._error("overloaded", asked)[1]
        if fault == "break_off":
            self._stream(events[:-2], whole=False)
        elif fault in ("error_first", "error_later"):
            self._stream([failure] if fault == "error_first" else [events[0], failure])
        elif fault == "no_usage":
            self._stream(list(map(_without_usage, events)))
        else:
            if asked.request.get("tools"):
                self.provider.count(events)
            self._stream(events)


@contextlib.contextmanager
def providing(*first_steps: str, prompt: str = "sforge-submit", **settings: Any) -> Iterator[Provider]:
    """By default it follows its script for any of SForge's prompts."""
    provider = Provider(ScriptedModel(scripted_model.script(prompt, first_steps)), **settings)
    with scripted_model.serving(functools.partial(_Api, provider)) as provider.url:
        yield provider
