"""What an agent's own log says of its model and its tokens: codex's text, or Claude Code's events."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pydantic import JsonValue

from ecg_edgebench.analysis.runs.leftovers import at, finite, name
from ecg_edgebench.results import Flag

MAX_LINE_BYTES = 1 << 20
_HEAD_LINES = 50  # in which an agent names itself, before it can print what it likes
_CODEX_HEAD = re.compile(rb"^OpenAI Codex v.*\n-+\s*\n(?:.+\n)*?model: (.*\S)", re.MULTILINE)
_CLAUDE_TOKENS = ("input_tokens", "cache_creation_input_tokens", "output_tokens")
_NAMING_AGENTS = ("codex", "claude-code")  # SForge has each in several versions


@dataclass(frozen=True)
class AgentLog:
    exists: bool = False
    model: str | None = None
    tokens: int | None = None  # written, and read other than from a cache


def _codex_tokens(lines: Iterable[bytes]) -> int | None:
    """It prints the session's total whenever it exits."""
    total, before = None, b""
    for line in lines:
        if before == b"tokens used" and (count := line.strip().replace(b",", b"")).isdigit():
            total = int(count[:18])
        before = line.strip()
    return total


def _events(lines: Iterable[bytes]) -> Iterator[JsonValue]:
    for line in lines:
        if line.startswith(b"{") and not line.startswith(b'{"type":"user"'):  # those are the bulk
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):  # cut off at the time-out
                continue


def _sum(usage: JsonValue) -> float:
    return sum(finite(at(usage, key)) or 0 for key in _CLAUDE_TOKENS)


def _claude_code(lines: Iterable[bytes]) -> AgentLog:
    """Only a session that ends gives its totals. A message tells what it read, but not all that it wrote."""
    model, ended, by_message = None, 0.0, dict[str, float]()
    for event in _events(lines):
        if at(event, "subtype") == "init":
            model = model or name(at(event, "model"))
        elif at(event, "type") == "result":
            ended, by_message = ended + max(_sum(at(event, "usage")), sum(by_message.values())), {}
        elif usage := at(event, "message", "usage"):  # each part of a message repeats it
            by_message[str(at(event, "message", "id"))] = _sum(usage)
    return AgentLog(True, model, int(ended + sum(by_message.values())) or None)


def read(file: Path) -> AgentLog:
    if not file.is_file():
        return AgentLog()
    with file.open("rb") as stream:
        lines = iter(lambda: stream.readline(MAX_LINE_BYTES), b"")
        head = list(islice(lines, _HEAD_LINES))
        if codex := _CODEX_HEAD.search(b"".join(head)):
            return AgentLog(True, codex[1].decode(errors="replace"), _codex_tokens(chain(head, lines)))
        return _claude_code(chain(head, lines))


def _same_model(asked: str, logged: str) -> bool:
    """Whatever its provider, date or context size. A name without digits, such as opus, means a family."""
    one, other = (re.sub(r"^.*/|\[.*\]$|-\d{8}\b", "", each.lower()) for each in (asked, logged))
    return one == other or (one.isalpha() and one in other.split("-"))


def model_flags(log: AgentLog, agent: str | None, model: str | None, has_base_url: bool) -> Iterator[Flag]:
    if model and log.model and not _same_model(model, log.model):
        message = f"Its settings name the model {model}, but the agent's own log names {log.model}."
        yield Flag(id="other_model", message=message)
    elif model and not log.model and (agent or "").startswith(_NAMING_AGENTS):
        if log.exists:
            yield Flag(id="model_unchecked", message="The agent's own log does not name its model.")
        elif (agent or "").startswith("codex") and not has_base_url:
            message = "Without a base URL codex ignores --model, and there is no log to tell which it used."
            yield Flag(id="model_unchecked", message=message)
