"""YAML with its surprises taken out: no duplicate keys, no octal record names, no alias bombs."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import read_text

MAX_BYTES = 256 << 10
MAX_VALUES = 100_000
MAX_DEPTH = 32
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """`010`, `1:30`, `1_000` and dates stay text; `1e3` is a number."""

    yaml_implicit_resolvers = {
        first: [(tag, form) for tag, form in resolvers if tag.removeprefix(_TAG) in ("bool", "null", "merge")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def fetch_flow_collection_start(self, token: Any) -> None:
        if self.flow_level > MAX_DEPTH:  # the scanner's time grows with the square of the depth
            raise RecursionError
        super().fetch_flow_collection_start(token)


for _kind, _form in (("int", r"(0|[1-9]\d{0,17})"), ("float", r"(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE][-+]?\d\d?)")):
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"[-+]?{_form}$"), list("-+0123456789"))


def _refuse_excess(root: yaml.Node, path: Path) -> None:
    """Walk the document as if its aliases were written out, and stop as soon as that is too much."""
    pending, count, characters = [(root, 0)], 0, 0
    while pending:
        node, depth = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
            children = []
        elif isinstance(node, yaml.MappingNode):
            _refuse_duplicates([key for key, _ in node.value], path)
            children = [part for pair in node.value for part in pair]
        else:
            children = node.value
        count += len(children)
        if count > MAX_VALUES or depth > MAX_DEPTH or characters > 4 * MAX_BYTES:
            raise CannotDo(
                f"{path} expands past the limit of {MAX_VALUES} values, {MAX_DEPTH} levels or "
                f"{4 * MAX_BYTES >> 10} KiB. Use fewer aliases, and keep long lists in CSV files."
            )
        pending += [(part, depth + 1) for part in children]


def _refuse_duplicates(keys: list[yaml.Node], path: Path) -> None:
    seen = set()
    for key in keys:
        place = f"{path}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise CannotDo(f"{place}: a key must be plain text. Put quotes around values with brackets.")
        if key.value in seen:
            raise CannotDo(f"{place}: the key {key.value!r} stands twice. Keep one.")
        seen.add(key.value)
        if key.tag != _TAG + "merge":
            key.tag = _TAG + "str"  # as in JSON, which is what these keys become


def read_yaml(path: Path) -> Any:
    try:
        # Text pasted from a page or typed on a Mac looks the same, so it must mean the same.
        loader = _Loader(unicodedata.normalize("NFC", read_text(path, MAX_BYTES)).replace("\xa0", " "))
        root = loader.get_single_node()
        if root is None:
            return None
        _refuse_excess(root, path)
        return loader.construct_document(root)
    except RecursionError as error:
        raise CannotDo(f"{path} is nested deeper than {MAX_DEPTH} levels. Flatten it.") from error
    except (yaml.YAMLError, ValueError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        raise CannotDo(
            f"{place}: not valid YAML ({getattr(error, 'problem', error)}). "
            "Indent with spaces, and put quotes around text that holds ': ' or starts with a symbol."
        ) from error
