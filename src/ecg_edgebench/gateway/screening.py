"""Which requests go on: a model's own calls, in which the provider fetches and runs nothing."""

import json
import re
from dataclasses import dataclass
from typing import Any

from ecg_edgebench.gateway.dialects import BY_ROUTE, CHAT, Dialect
from ecg_edgebench.gateway.provider import Provider

MAX_REQUEST_BYTES = 32 << 20  # Anthropic's own limit
MOST_OUTPUT_TOKENS = 128_000  # where a request sets no limit
_OUTPUT_LIMITS = ("max_tokens", "max_output_tokens", "max_completion_tokens")
# Makers and resellers keep adding options, so these go by what their names say.
_PROVIDER_OPTIONS = re.compile(
    "search|mcp|plugin|container|connector|grounding|retriev|data_sources|extra_body"
    "|^(models|prompt|preset|conversation|background)$"
)
_SCHEMAS = {"parameters", "input_schema", "output_schema", "schema", "input_examples"}
_LINKS = {"url", "image_url", "file_url", "video_url", "audio_url", "file_data"}


class Refused(Exception):
    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Call:
    route: str
    dialect: Dialect
    body: bytes
    model: str
    side_work: bool
    most_output_tokens: int


def _quoted(name: object) -> str:
    """The agent chose it, and the log holds no content."""
    return ascii(name)[:60]


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ in which of two equal keys they take, so we could check the wrong one."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key stands twice")
    return found


def _check_tools(tools: object, dialect: Dialect) -> None:
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise Refused("Its tools are no list of objects.")
    for tool in tools:
        kinds = [value for key, value in tool.items() if key.casefold() == "type" and value is not None]
        for kind in kinds or ["custom" if "input_schema" in tool else "without a type"]:
            searches_own_tools = kind == "tool_search" and tool.get("execution") == "client"
            if not (searches_own_tools or re.fullmatch(dialect.client_tools, str(kind))):
                raise Refused(f"The tool {_quoted(kind)} would run at the provider.", 403)


def _check_content(content: object, dialect: Dialect) -> None:
    """Tools and links may stand at any depth, as in the result of a tool."""
    if isinstance(content, list):
        for item in content:
            _check_content(item, dialect)
    elif isinstance(content, dict):
        for key, value in content.items():
            name = key.casefold()
            is_arguments = name == "input" and content.get("type") == "tool_use" and "model" not in content
            if value is None or name in _SCHEMAS or is_arguments:
                continue
            if name == "tools":
                _check_tools(value, dialect)
            is_link = name in _LINKS and isinstance(value, str) and not value.startswith("data:")
            if is_link or name == "file_id":
                raise Refused("The provider would fetch a document or image for it. Send the bytes.", 403)
            _check_content(value, dialect)


def dialect_of(method: str, route: str) -> Dialect:
    if method != "POST" or route not in BY_ROUTE:
        raise Refused(f"{_quoted(f'{method} /{route}')} is no call of a model.", 404)
    return BY_ROUTE[route]


def screen(provider: Provider, route: str, body: bytes, *, internet: bool) -> Call:
    """An agent that has the internet anyway may also use the provider's tools."""
    dialect = BY_ROUTE[route]
    try:
        request = json.loads(body.decode(), object_pairs_hook=_unambiguous)
        if not isinstance(request, dict) or not isinstance(model := request.get("model"), str):
            raise Refused("It is no JSON object with a model.")
        if len({key.casefold() for key in request}) < len(request):
            raise ValueError("a key stands twice")
        if not (provider.is_own(model) or provider.is_for_chores(model)):
            raise Refused(f"It asks for the model {_quoted(model)}, and this run is {provider.model}'s.", 403)
        if not internet:
            for option, value in request.items():
                if value not in (None, False, []) and _PROVIDER_OPTIONS.search(option.casefold()):
                    raise Refused(f"The option {_quoted(option)} would set the provider to work.", 403)
            _check_content(request, dialect)
    except (ValueError, RecursionError) as error:
        raise Refused(f"It is not valid JSON ({type(error).__name__}).") from error
    if dialect is CHAT and request.get("stream"):  # this API tells its tokens only if asked
        body = json.dumps(request | {"stream_options": {"include_usage": True}}).encode()
    limits = [request[key] for key in _OUTPUT_LIMITS if type(request.get(key)) is int]
    most_output = min(max(0, *limits), 8 * MOST_OUTPUT_TOKENS) if limits else MOST_OUTPUT_TOKENS
    return Call(route, dialect, body, model, provider.is_for_chores(model), most_output)
