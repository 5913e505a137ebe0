"""Our JSON Schemas, and their errors as file, key and fix."""

import json
from typing import Any

import jsonschema

from ecg_edgebench.errors import CannotDo, suggestion
from ecg_edgebench.paths import PACKAGE

MAX_PROBLEMS = 5


def schema_text(name: str) -> str:
    return (PACKAGE / "schemas" / f"{name}.schema.json").read_text(encoding="utf-8")


def _explain(error: jsonschema.ValidationError) -> str:
    rule: Any = error.schema
    value: Any = error.instance
    key = ".".join(map(str, error.absolute_path))
    inside = f"{key}." if key else ""
    if error.validator == "additionalProperties":
        unknown = next(name for name in value if name not in rule["properties"])
        return f"{inside}{unknown}: unknown key. {suggestion(str(unknown), rule['properties'])}"
    if error.validator == "required":
        missing = next(name for name in rule["required"] if name not in value)
        advice = rule["properties"][missing].get("description", "")
        return f"{inside}{missing}: missing. Add it. {advice}".strip()
    if error.validator == "type" and isinstance(value, str) and value.replace(".", "", 1).isdigit():
        return f"{key}: {value!r} is text here. Write the number without quotes or leading zeros."
    if error.validator == "pattern" and "description" in rule:
        return f"{key}: {value[:80]!r} is not allowed. {rule['description']}"
    message = error.message if len(error.message) < 160 else f"{error.message[:60]} ... {error.message[-80:]}"
    return f"{key or 'the whole file'}: {message}. {rule.get('description', 'Correct the value.')}"


def require(name: str, content: object, file: object) -> None:
    errors = jsonschema.Draft202012Validator(json.loads(schema_text(name))).iter_errors(content)
    problems = list(
        dict.fromkeys(map(_explain, sorted(errors, key=lambda e: (e.json_path, str(e.validator)))))
    )
    if problems:
        raise CannotDo("\n".join(f"{file}: {problem}" for problem in problems[:MAX_PROBLEMS]))
