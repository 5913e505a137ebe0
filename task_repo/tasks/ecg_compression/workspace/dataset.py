"""The public records, ready to use: `from dataset import load_train, load_held_out`."""

from typing import Any

from runtime.settings import load_settings
from runtime.subjects import share_of

HELD_OUT = 0.3  # of the patients, about


def is_held_out(record: dict[str, Any]) -> bool:
    return share_of(record["subject"]) < HELD_OUT


def _load(*, held_out: bool) -> list[dict[str, Any]]:
    part = load_settings().cohort().part("public")
    chosen = (record for record in part.info["records"] if is_held_out(record) == held_out)
    return [record | {"samples": part.load(f"{record['name']}.signal")} for record in chosen]


def load_train() -> list[dict[str, Any]]:
    """The records to learn from. Each has `samples` (int16, read-only), `fs`, `microvolts`, `name`,
    `subject`, `source`, and `of`, which is `holter` or `resting`."""
    return _load(held_out=False)


def load_held_out() -> list[dict[str, Any]]:
    """The records that score.py tests on. Weights that were trained on them make its score too good."""
    return _load(held_out=True)
