"""As much of two model APIs as a scripted model needs: Responses for codex, and Messages for Claude Code."""

import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

TOOL_MILLISECONDS = 600_000
REASONING_TOKENS = 20
Event = dict[str, object]


@dataclass(frozen=True)
class Reply:
    text: str
    is_command: bool = False  # for the agent's shell


def texts(value: Any) -> Iterator[str]:
    """Every string in some JSON."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts(inner)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


class Conversation:
    def __init__(self, request: Any) -> None:
        self.request = request
        self.model = str(request["model"])
        # A request without tools is the program's own, even if it quotes the prompt.
        self.told = "\n".join(texts(request)) if request.get("tools") else ""

    def outputs(self) -> list[str]:
        """Of the tools that the agent has run so far."""
        raise NotImplementedError

    def has_spoken(self) -> bool:
        """Whether the model has ended a turn before, so that something made the agent go on."""
        raise NotImplementedError

    def is_waiting(self) -> bool:
        """Whether the last command is still running. The next reply then only waits for it."""
        return False

    def events(self, reply: Reply) -> list[Event]:
        raise NotImplementedError

    def _tokens(self, reply: Reply) -> tuple[int, int, int]:
        """New input, cached input and output, at about four characters each."""
        read = sum(map(len, texts(self.request))) // 4
        cached = read * 3 // 4 if self.outputs() else 0
        return read - cached, cached, REASONING_TOKENS + len(reply.text) // 4


class Responses(Conversation):
    def outputs(self) -> list[str]:
        done = (item for item in self.request["input"] if item.get("type") == "function_call_output")
        return ["\n".join(texts(item["output"])) for item in done]

    def has_spoken(self) -> bool:
        return any(item.get("role") == "assistant" for item in self.request["input"])

    def _session(self) -> int | None:
        running = re.search(r"^Process running with session ID (\d+)", "".join(self.outputs()[-1:]), re.M)
        return int(running[1]) if running else None

    def is_waiting(self) -> bool:
        return self._session() is not None

    def _call(self, command: str) -> tuple[str, Event]:
        if self.is_waiting():
            return "write_stdin", {"session_id": self._session(), "chars": "", "yield_time_ms": 30_000}
        if any(tool.get("name") == "exec_command" for tool in self.request["tools"]):
            return "exec_command", {"cmd": command, "yield_time_ms": 30_000}
        return "shell_command", {"command": command, "timeout_ms": TOOL_MILLISECONDS}

    def events(self, reply: Reply) -> list[Event]:
        item: Event
        if reply.is_command:
            name, arguments = self._call(reply.text)
            item = {"type": "function_call", "call_id": _new_id("call"), "name": name}
            item["arguments"] = json.dumps(arguments)
        else:
            item = {"type": "message", "id": _new_id("msg"), "role": "assistant"}
            item["content"] = [{"type": "output_text", "text": reply.text}]
        new, cached, written = self._tokens(reply)
        usage = {
            "input_tokens": new + cached,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": new + cached + written,
        }
        response = {"id": _new_id("resp"), "model": self.model}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]


class Messages(Conversation):
    def _blocks(self, role: str) -> list[Any]:
        said = (message["content"] for message in self.request["messages"] if message["role"] == role)
        return [block for content in said if isinstance(content, list) for block in content]

    def outputs(self) -> list[str]:
        results = (block for block in self._blocks("user") if block["type"] == "tool_result")
        return ["\n".join(texts(block.get("content"))) for block in results]

    def has_spoken(self) -> bool:
        return any(block["type"] == "text" for block in self._blocks("assistant"))

    def events(self, reply: Reply) -> list[Event]:
        if reply.is_command:
            arguments = json.dumps({"command": reply.text, "timeout": TOOL_MILLISECONDS})
            block: Event = {"type": "tool_use", "id": _new_id("toolu"), "name": "Bash", "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": arguments}, "tool_use"
        else:
            block = {"type": "text", "text": ""}
            delta, reason = {"type": "text_delta", "text": reply.text}, "end_turn"
        new, cached, written = self._tokens(reply)
        message = {
            "type": "message",
            "id": _new_id("msg"),
            "role": "assistant",
            "model": self.model,
            "content": [],
            "usage": {
                "input_tokens": new - new // 2,
                "cache_creation_input_tokens": new // 2,
                "cache_read_input_tokens": cached,
                "output_tokens": 1,
            },
        }
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": written}},
            {"type": "message_stop"},
        ]


BY_ROUTE: dict[str, type[Conversation]] = {"responses": Responses, "messages": Messages}
