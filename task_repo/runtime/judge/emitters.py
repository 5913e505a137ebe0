"""The result as each harness reads it. Beside the agent's share stands the full one, for the host alone."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from runtime.files import replacing
from runtime.judge.result import Judgement

# SForge also takes any line that starts with a brace for a result, so this one starts with words.
FULL_RESULT = "Full result, for maintainers only: "


def _escape_markers(text: str) -> str:
    """With no '>' left, no text can pass for a marker of SForge's."""
    return text.replace(">", "\\u003e")


def _one_line(content: dict[str, Any]) -> str:
    return _escape_markers(json.dumps(content, allow_nan=False))


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(_one_line(content), encoding="utf-8")


def _print_for_host(result: Judgement) -> None:
    print(FULL_RESULT + _one_line(result.in_full()))


def _emit_sforge1(result: Judgement) -> None:
    print(f">>>>> Start Structured Result\n{_one_line(result.for_agent())}\n>>>>> End Structured Result")
    _print_for_host(result)


def _emit_sforge2(result: Judgement) -> None:
    _write(Path("/opt/sforge/result.json"), result.for_agent())
    _print_for_host(result)


def _emit_harbor(result: Judgement) -> None:
    print(_one_line(result.for_agent()))
    _print_for_host(result)
    reward = Path("/logs/verifier/reward.json")
    if result.fault:  # Harbor counts a missing reward as an error of the run, not as a score
        reward.unlink(missing_ok=True)
    else:
        share = result.scale.rescaled(result.score) / 100 if result.scored else 0.0
        _write(reward, {"reward": round(share, 6), "valid": int(result.scored is not None)})


def _emit_full(result: Judgement) -> None:
    print("\n" + _one_line(result.in_full() | {"resamples": result.scored and result.scored.resamples}))


EMITTERS: dict[str, Callable[[Judgement], None]] = {
    "sforge1": _emit_sforge1,
    "sforge2": _emit_sforge2,
    "harbor": _emit_harbor,
    "full": _emit_full,
}
