"""What an agent's own log says of its models, its tokens and its provider's faults."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from pydantic import JsonValue

from ecg_edgebench.analysis.runs import provider_faults
from ecg_edgebench.analysis.runs.log_files import at, finite, json_lines, name, token_count
from ecg_edgebench.results.requests import Usage

MAX_LINE_BYTES = 1 << 20
_HEAD_LINES = 50  # in which an agent names itself, before it can print what it likes
_CODEX_START = re.compile(rb"OpenAI Codex v(\S+)")
_CODEX_ERROR = re.compile(rb"ERROR: (?:Reconnecting\.\.\. (\d)/\d+|(.+))")
_CODEX_FIRST_WAIT = 0.2  # seconds before its first retry. Each further wait is twice the last
_CLAUDE_USAGE = {
    "input_tokens": "input_tokens",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
    "output_tokens": "output_tokens",
}
_OPENCODE_USAGE = {
    "input_tokens": ("input",),
    "cache_read_tokens": ("cache", "read"),
    "cache_write_tokens": ("cache", "write"),
    "output_tokens": ("output",),
}
_CLAUDE_ITSELF = "<synthetic>"  # the model of a message in which the program tells of an error


@dataclass
class Session:
    """From one start of the agent's program to its exit. SForge starts it again while time is left."""

    answered: bool = False  # whether the model said anything
    waited: float = 0  # seconds before retries
    trouble: str | None = None  # the provider's last fault, in words
    failing: bool = False  # whether no answer came after that

    def note(self, status: int | None, words: str, wait: float = 0) -> None:
        fault = provider_faults.fault_of(status, words)
        self.failing = fault is not None
        if fault:
            self.trouble, self.waited = provider_faults.cause(fault, status, words), self.waited + wait


@dataclass
class AgentLog:
    exists: bool = False
    version: str | None = None  # of the agent's program
    models: dict[str, None] = field(default_factory=dict)  # that did its work, in order
    sessions: list[Session] = field(default_factory=list)
    usage: Usage | None = None
    tokens: int | None = None  # written, and read other than from a cache

    @property
    def model(self) -> str | None:
        return next(iter(self.models), None)


def uncached_tokens(usage: Usage) -> int | None:
    return usage.input_tokens + usage.cache_write_tokens + usage.output_tokens or None


def _codex(lines: Iterable[bytes]) -> AgentLog:
    """Commands print into the same text, so an error counts only if the session says no more after it."""
    log, session, before, in_head = AgentLog(True), Session(), b"", False
    for line in filter(None, map(bytes.strip, lines)):
        if line == b"--------" and (start := _CODEX_START.match(before)):
            log.version = log.version or start[1].decode(errors="replace")
            log.sessions.append(session := Session())
            in_head = True
        elif in_head:
            in_head = line != b"--------"
            if line.startswith(b"model: "):
                log.models[line.removeprefix(b"model: ").decode(errors="replace")] = None
        elif error := _CODEX_ERROR.fullmatch(line):
            words = (error[2] or b"a lost connection").decode(errors="replace").partition(", url: ")[0]
            status = re.search(r"status:? (\d{3})", words)
            wait = _CODEX_FIRST_WAIT * 2 ** (int(error[1]) - 1) if error[1] else 0
            session.note(int(status[1]) if status else None, words, wait)
        elif before == b"tokens used" and (count := line.replace(b",", b"")).isdigit():
            log.tokens = int(count[:18])  # of all sessions so far
        elif line in (b"codex", b"exec"):
            session.answered, session.failing = True, False
        before = line
    return log


def _claude_usage(usage: JsonValue) -> Usage:
    return Usage(**{ours: token_count(at(usage, theirs)) for ours, theirs in _CLAUDE_USAGE.items()})


def _status(value: JsonValue) -> int | None:
    return value if isinstance(value, int) else None


def _claude_code(lines: Iterable[bytes]) -> AgentLog:
    """Only a session that ends gives its totals. A message tells what it read, but not all that it wrote."""
    log, session, ended, by_message = AgentLog(True), Session(), Usage(), dict[str, Usage]()
    for event in json_lines(line for line in lines if not line.startswith(b'{"type":"user"')):  # the bulk
        kind, model = at(event, "subtype"), name(at(event, "message", "model") or at(event, "model"))
        if kind == "init":
            log.version = log.version or name(at(event, "claude_code_version"))
            log.models |= dict.fromkeys(filter(None, [model]))
            log.sessions.append(session := Session())
        elif kind == "api_retry":
            status, wait = _status(at(event, "error_status")), finite(at(event, "retry_delay_ms")) or 0
            session.note(status, "" if status else "a lost connection", wait / 1000)
        elif kind == "model_refusal_fallback":
            log.models[name(at(event, "fallback_model")) or "another model, after a refusal"] = None
        elif at(event, "type") == "result":
            totals = (_claude_usage(at(event, "usage")), sum(by_message.values(), Usage()))
            ended, by_message = ended + max(totals, key=lambda usage: uncached_tokens(usage) or 0), {}
            if at(event, "is_error"):
                session.note(_status(at(event, "api_error_status")), name(at(event, "result")) or "")
        elif at(event, "type") == "assistant" and model != _CLAUDE_ITSELF:
            session.answered, session.failing = True, False
            # Each part of a message repeats its usage.
            by_message[str(at(event, "message", "id"))] = _claude_usage(at(event, "message", "usage"))
            if model and not (at(event, "parent_tool_use_id") and "haiku" in model):  # which does its chores
                log.models[model] = None
    usage = sum(by_message.values(), ended)
    log.tokens = uncached_tokens(usage)
    log.usage = usage if log.tokens else None
    return log


def _opencode(lines: Iterable[bytes]) -> AgentLog:
    """It names no model, and marks no start. It exits after an error, or when its model stops."""
    log, usage, ended = AgentLog(True), Usage(), True
    for event in json_lines(lines):
        if ended:
            log.sessions.append(Session())
        kind, session, tokens = at(event, "type"), log.sessions[-1], at(event, "part", "tokens")
        if kind == "error":
            told = at(event, "error", "data")
            session.note(_status(at(told, "statusCode")), name(at(told, "message")) or "")
        elif kind in ("text", "tool_use"):
            session.answered = True
        usage += Usage(**{ours: token_count(at(tokens, *path)) for ours, path in _OPENCODE_USAGE.items()})
        ended = kind == "error" or at(event, "part", "reason") == "stop"
    log.tokens = uncached_tokens(usage)
    log.usage = usage if log.tokens else None
    return log


# Each program is told by the head of its log.
_READERS: dict[bytes, Callable[[Iterable[bytes]], AgentLog]] = {
    rb"^OpenAI Codex v.*\n-{8}": _codex,
    rb'^\{.*"sessionID"': _opencode,
    rb'^\{.*"type": ?"(system|assistant|result)"': _claude_code,
}
READABLE_AGENTS = ("codex", "claude-code", "opencode")  # SForge has each in several versions


def read(file: Path) -> AgentLog:
    if not file.is_file():
        return AgentLog()
    with file.open("rb") as stream:
        lines = iter(lambda: stream.readline(MAX_LINE_BYTES), b"")
        head = list(islice(lines, _HEAD_LINES))
        for sign, reader in _READERS.items():
            if re.search(sign, b"".join(head), re.MULTILINE):
                return reader(chain(head, lines))
    return AgentLog(exists=True)
