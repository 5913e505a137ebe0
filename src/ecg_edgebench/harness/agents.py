"""What we need to know of SForge's agents: their programs, their APIs and their switches."""

import re

from sforge.harness.agent import Agent, factory

from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.gateway import dialects
from ecg_edgebench.gateway.dialects import Dialect

KEY_VARIABLE, URL_VARIABLE = "SFORGE_AGENT_API_KEY", "SFORGE_AGENT_API_BASE_URL"
CODEX, CLAUDE, OPENCODE = "codex", "claude", "opencode"  # their programs
# No telemetry, no updates and no other call home, which could only fail.
QUIET_FILES = {
    "/etc/codex/config.toml": b"""check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
"""
}
_CLAUDE_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0",  # or it overrides SForge's stop hook after eight blocks
}
# Claude Code hands parts of its work to the models that these name.
LARGE_MODEL_VARIABLES = (
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
)
SMALL_MODEL_VARIABLE = "ANTHROPIC_DEFAULT_HAIKU_MODEL"
_MAKERS_URLS = {
    dialects.MESSAGES.route: "https://api.anthropic.com",
    dialects.RESPONSES.route: "https://api.openai.com/v1",
}
_OPENCODE_DIALECTS = {"anthropic": dialects.MESSAGES, "openai": dialects.RESPONSES}


def find(name: str) -> type[Agent]:
    known = {agent.name: agent for agent in factory.list_agent_classes()}
    if name.lower() not in known:
        raise CannotDo(f"SForge has no agent {name!r:.60}. {suggestion(name, known)}")
    return known[name.lower()]


def install_commands() -> list[str]:
    return [command for agent in factory.list_agent_classes() for command in agent.install_cmds]


def program(agent: type[Agent]) -> str:
    return agent.run_cmd.split()[0]


def pinned_version(agent: type[Agent]) -> str | None:
    pin = re.search(r"npm install -g \S+@(\S+)", "\n".join(agent.install_cmds))
    return pin[1] if pin else None


def _opencode_provider(model: str) -> str:
    return model.partition("/")[0] if "/" in model else "anthropic"


def dialect(agent: type[Agent], model: str) -> Dialect:
    if program(agent) == OPENCODE:
        return _OPENCODE_DIALECTS.get(_opencode_provider(model), dialects.CHAT)
    return dialects.RESPONSES if program(agent) == CODEX else dialects.MESSAGES


def name_in_api(agent: type[Agent], model: str) -> str:
    """opencode puts the provider before it, and Claude Code the size of the context after it."""
    return model.split("/", 1)[-1] if program(agent) == OPENCODE else model.partition("[")[0]


def makers_url(agent: type[Agent], model: str) -> str | None:
    return _MAKERS_URLS.get(dialect(agent, model).route)


def api_root(agent: type[Agent], base_url: str) -> str:
    """Where this agent's program would look for the routes under that base URL."""
    url = base_url.rstrip("/")
    return url if program(agent) == CODEX or url.endswith("/v1") else f"{url}/v1"


def _is_claude(model: str) -> bool:
    return "claude" in model.lower()


def side_models(agent: type[Agent], model: str, extra_variables: dict[str, str]) -> str:
    """A pattern for the small models that it may use for chores."""
    if program(agent) != CLAUDE:
        return ""
    if chosen := extra_variables.get(SMALL_MODEL_VARIABLE):
        return re.escape(name_in_api(agent, chosen))
    return r"claude-([\d-]+-)?haiku(-[\w.-]+)?" if _is_claude(model) else ""


def variables(agent: type[Agent], model: str, token: str) -> dict[str, str]:
    """For its container, beside those that SForge sets."""
    if program(agent) == OPENCODE:  # SForge sets only Anthropic's
        return {f"{re.sub('[^A-Z0-9]', '_', _opencode_provider(model).upper())}_API_KEY": token}
    if program(agent) != CLAUDE:
        return {}
    # The gateway serves no other model, so Claude Code must not ask for one.
    if _is_claude(model):
        own = ["ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL"]
    else:
        own = [*LARGE_MODEL_VARIABLES, SMALL_MODEL_VARIABLE]
    return _CLAUDE_VARIABLES | dict.fromkeys(own, model)
