"""The model APIs that SForge's agents speak: their routes, and where a reply tells its tokens."""

from dataclasses import dataclass

from ecg_edgebench.files import Json


@dataclass(frozen=True)
class Dialect:
    route: str
    side_routes: tuple[str, ...]
    usage_format: tuple[str, str]  # genai-prices' names for its provider and its flavour
    last_events: tuple[str, ...]  # a stream that has none of these broke off
    client_tools: str  # a pattern for the types of tool that run at the agent
    smallest_request: Json


TOKEN_COUNT = "messages/count_tokens"  # it is free, and not every provider has it
END_OF_CHAT = "[DONE]"
_GREETING: Json = {"role": "user", "content": "Say hello."}

MESSAGES = Dialect(
    route="messages",
    side_routes=(TOKEN_COUNT,),
    usage_format=("anthropic", "default"),
    last_events=("message_stop",),
    client_tools=r"custom|(bash|text_editor|computer|memory)_\d+",
    smallest_request={"messages": [_GREETING], "max_tokens": 16},
)
RESPONSES = Dialect(
    route="responses",
    side_routes=("responses/compact",),
    usage_format=("openai", "responses"),
    last_events=("response.completed", "response.incomplete"),
    client_tools="function|custom|namespace|local_shell|apply_patch",
    smallest_request={"input": [_GREETING], "max_output_tokens": 16, "store": False},
)
CHAT = Dialect(
    route="chat/completions",
    side_routes=(),
    usage_format=("openai", "chat"),
    last_events=(END_OF_CHAT,),
    client_tools="function|custom",
    smallest_request={"messages": [_GREETING], "max_completion_tokens": 16},
)
BY_ROUTE = {route: each for each in (MESSAGES, RESPONSES, CHAT) for route in (each.route, *each.side_routes)}
