"""An agent's log as plain text, through the parsers of SForge's visualizer."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from sforge.visualizer.parsers.agent_output import Exchange, get_trajectory

from ecg_edgebench.files import temporary_folder


def _blocks(exchanges: Iterable[Exchange]) -> Iterator[str]:
    for exchange in exchanges:
        if exchange.thinking:
            yield f"[thinking]\n{exchange.thinking}"
        if exchange.text:
            yield f"[{exchange.role}]\n{exchange.text}"
        for call in exchange.tool_calls:
            yield f"[{call.name}]\n{call.input.get('command') or json.dumps(call.input, ensure_ascii=False)}"
            yield from _blocks(call.sub_exchanges)
            if call.has_result:
                yield f"[{'error' if call.result_is_error else 'result'}]\n{call.result_content}"


def as_text(log: bytes) -> str:
    """A log that the parsers cannot read stays as it is."""
    with temporary_folder() as folder:
        (file := Path(folder, "agent_output.txt")).write_bytes(log)
        try:
            parsed = get_trajectory(file)
            text = "\n\n".join(_blocks(parsed.exchanges)) if parsed else ""
        except (AttributeError, TypeError, ValueError, RecursionError):  # they trust each event's shape
            text = ""
    return text or log.decode(errors="replace")
