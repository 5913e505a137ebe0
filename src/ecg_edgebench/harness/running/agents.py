"""What we need to know of SForge's agents."""

from sforge.harness.agent import Agent, factory

from ecg_edgebench.errors import CannotDo, suggestion

KEY_VARIABLE, URL_VARIABLE = "SFORGE_AGENT_API_KEY", "SFORGE_AGENT_API_BASE_URL"
CODEX, CLAUDE = "codex", "claude"  # their programs
# For rehearsals: no telemetry, no updates, and no other call home.
QUIET_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}
QUIET_FILES = {
    "/etc/codex/config.toml": b"""check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
"""
}


def find(name: str) -> type[Agent]:
    known = {agent.name: agent for agent in factory.list_agent_classes()}
    if name.lower() not in known:
        raise CannotDo(f"SForge has no agent {name!r}. {suggestion(name, known)}")
    return known[name.lower()]


def install_commands() -> list[str]:
    return [command for agent in factory.list_agent_classes() for command in agent.install_cmds]


def program(agent: type[Agent]) -> str:
    return agent.run_cmd.split()[0]
