"""Reads a reply as it passes: the model that answered, its tokens, and whether it came whole."""

import json
import math
from typing import Any

import genai_prices

from ecg_edgebench.gateway.dialects import END_OF_CHAT, Dialect
from ecg_edgebench.results.requests import Usage

BYTES_A_TOKEN = 4  # about, for a reply that tells none
_TEXTS = {"delta", "text", "thinking", "partial_json", "content", "arguments"}


def _written(content: object, name: str = "") -> int:
    """How many characters the model wrote in this."""
    if isinstance(content, dict):
        return sum(_written(value, key) for key, value in content.items())
    if isinstance(content, list):
        return sum(_written(item, name) for item in content)
    return len(content) if isinstance(content, str) and name in _TEXTS else 0


class Reply:
    def __init__(self, dialect: Dialect, *, streamed: bool) -> None:
        self._dialect = dialect
        self._streamed = streamed
        self._unread = bytearray()
        self._usage: dict[str, Any] = {}
        self._only_opening_usage = False
        self._characters = 0
        self.has_begun = False
        self.is_whole = False
        self.model: str | None = None
        self.error: str | None = None  # as JSON
        self.tier: dict[str, str] = {}

    def feed(self, chunk: bytes) -> None:
        self._unread += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._read(line[5:].strip())

    def finish(self) -> None:
        if self._streamed:
            self.feed(b"\n")
        else:
            self._read(self._unread)
            self.is_whole = self.has_begun

    def _read(self, text: bytearray) -> None:
        try:
            event = {"type": END_OF_CHAT} if text == END_OF_CHAT.encode() else json.loads(text)
        except (ValueError, RecursionError):
            return
        if not isinstance(event, dict):
            return
        inner = event.get("message") or event.get("response")
        about = inner if isinstance(inner, dict) else event
        self.has_begun = True
        self.is_whole |= event.get("type") in self._dialect.last_events
        self._characters += _written(event)
        if isinstance(model := about.get("model"), str) and model:
            self.model = model[:200]
        if about.get("error") or event.get("type") == "error":
            self.error = json.dumps(about.get("error") or event)
        if isinstance(usage := about.get("usage"), dict) and usage:
            self._usage |= {kind: count for kind, count in usage.items() if count is not None}
            self._only_opening_usage = event.get("type") == "message_start"
        for key in ("service_tier", "speed"):
            if isinstance(tier := about.get(key) or self._usage.get(key), str):
                self.tier[key] = tier

    @property
    def has_usage(self) -> bool:
        return bool(self._usage)

    def _told(self) -> genai_prices.Usage | None:
        provider, flavour = self._dialect.usage_format
        try:
            return genai_prices.extract_usage(
                {"usage": self._usage}, provider_id=provider, api_flavor=flavour
            ).usage
        except (ValueError, TypeError):
            return None

    def usage(self, request_bytes: int) -> tuple[Usage, int, bool]:
        """Its tokens, those of them that are cached for an hour, and whether any are estimated."""
        written = math.ceil(self._characters / BYTES_A_TOKEN)
        if (told := self._told()) is None:
            return Usage(input_tokens=request_bytes // BYTES_A_TOKEN, output_tokens=written), 0, True
        read, cached, stored, for_an_hour, output, reasoning = (
            int(told.reported_value(f"{kind}_tokens"))
            for kind in ("input", "cache_read", "cache_write", "cache_write_1h", "output", "output_reasoning")
        )
        usage = Usage(
            input_tokens=max(0, read - cached - stored),
            cache_read_tokens=cached,
            cache_write_tokens=stored,
            output_tokens=max(output, written) if self._only_opening_usage else output,
            reasoning_tokens=reasoning,
        )
        return usage, for_an_hour, self._only_opening_usage
