"""Read a stored or written document into its model, with each mistake as file, key and fix."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError
from pydantic_core import ErrorDetails

from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.files import Json, read_versioned

MAX_PROBLEMS = 5
Model = TypeVar("Model", bound=BaseModel)


class Written(BaseModel):
    """What people write: an unknown key or a value of another type is a mistake."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Stored(BaseModel):
    """What we write. Fields may be added without a new format, so unknown ones are kept."""

    model_config = ConfigDict(
        frozen=True, extra="allow", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def as_json(self) -> Json:
        return self.model_dump(mode="json")


def _mapping(value: JsonValue) -> Json:
    return value if isinstance(value, dict) else {}


def _rule_at(schema: Json, keys: Sequence[str | int]) -> Json:
    """The part of a JSON Schema that describes the value under these keys."""

    def resolved(rule: Json) -> Json:
        if isinstance(choices := rule.get("anyOf") or rule.get("oneOf"), list):
            return resolved(_mapping(choices[0])) | {k: v for k, v in rule.items() if k[-2:] != "Of"}
        return _mapping(_mapping(schema.get("$defs")).get(str(rule.get("$ref")).rpartition("/")[2])) | rule

    rule = resolved(schema)
    for key in keys:
        patterns = _mapping(rule.get("patternProperties")).values()
        inner = _mapping(rule.get("properties")).get(str(key)) or next(iter(patterns), None)
        rule = resolved(_mapping(inner or rule.get("items") or rule.get("additionalProperties")))
    return rule


def _explain(error: ErrorDetails, schema: Json) -> str:
    keys = [key for key in error["loc"] if not str(key).startswith("[")]  # less pydantic's own steps
    place, value = ".".join(map(str, keys)) or "the whole file", error["input"]
    advice = " ".join(str(_rule_at(schema, keys).get("description", "")).split())
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known = _mapping(_rule_at(schema, keys[:-1]).get("properties"))
        return f"{place}: unknown key. {suggestion(str(keys[-1]), known)}"
    if error["type"] == "missing":
        return f"{place}: missing. Add it. {advice}".strip()
    if error["type"] in ("int_type", "float_type") and str(value).replace(".", "", 1).isdigit():
        return f"{place}: {value!r} is text here. Write the number without quotes or leading zeros."
    if error["type"] == "value_error":
        return f"{place}: {error['ctx']['error']}"
    cause = (
        "It must be a mapping of keys" if error["type"] in ("model_type", "dataclass_type") else error["msg"]
    )
    return f"{place}: {value!r:.80} is not allowed. {cause}. {advice}".strip()


def mistakes(model: type[BaseModel], content: object) -> list[tuple[Sequence[str | int], bool, str]]:
    """Each as its keys, whether the last of those is missing, and its explanation."""
    try:
        model.model_validate(content)
    except ValidationError as invalid:
        schema = model.model_json_schema()
        return [
            (error["loc"], error["type"] == "missing", _explain(error, schema)) for error in invalid.errors()
        ]
    return []


def parse(model: type[Model], content: object, file: object, fix: str = "") -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as invalid:
        schema = model.model_json_schema()
        problems = list(dict.fromkeys(_explain(error, schema) for error in invalid.errors()))
        lines = [f"{file}: {problem}" for problem in problems[:MAX_PROBLEMS]]
        raise CannotDo("\n".join([*lines, fix]).strip()) from None


def read_stored(model: type[Model], path: Path) -> Model:
    return parse(model, read_versioned(path), path, "Restore the file, or write it again.")
