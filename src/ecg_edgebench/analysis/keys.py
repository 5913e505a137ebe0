"""Keeping providers' keys out of what is published.

An agent that SForge started by itself holds the real key, and may leave it anywhere. The machine that makes
a board need not know that key, so keys are also told by their company, their prefix and their randomness.
"""

import functools
import itertools
import os
import re
from collections.abc import Iterable

MASK = b"<masked>"
SHORTEST = 8  # a shorter value could be any word of a program
SHORTEST_RANDOM, LONGEST = 20, 400  # a longer run of letters and digits is data

_SECRET_NAME = r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)"
_VALUE = rf"([\w.+/~=-]{{{SHORTEST},{LONGEST}}})"
_SET_TO = r"""(?:\\?["'])? ?[:=] ?\\?["']"""  # in code, in JSON, or in JSON inside JSON
_INTRODUCED = re.compile(
    "|".join(
        (
            rf"(?:_{_SECRET_NAME}|APIKEY)={_VALUE}(?=\s|\\n|\0|$)",  # as `env` shows it
            rf"(?i:api[_-]?key|(?:auth|access)[_-]?token|_secret|password){_SET_TO}{_VALUE}",
            rf"(?i:api-key: ?|authorization: ?bearer ){_VALUE}",
            rf"[?&](?i:(?:api[_-]?)?key|token)={_VALUE}",
            rf"://[^\s/:@]{{0,100}}:([^\s/@]{{{SHORTEST},{LONGEST}}})@",
            r"(?<![\w-])(sk-(?!learn)[\w-]{12,}|AIza[\w-]{30,}|(?:gsk_|xai-|hf_|ghp_)[A-Za-z0-9]{30,})",
        )
    ).encode()
)
_WORD = re.compile(rf"[\w+/=-]{{{SHORTEST_RANDOM},}}".encode())
_KINDS = bytes(1 if chr(c).isdigit() else 2 if chr(c).islower() else 3 for c in range(256))


def _is_random(word: bytes) -> bool:
    """Names in code change between digits, small letters and capitals only from word to word."""
    plain = re.sub(rb"[^A-Za-z0-9]", b"", word)
    if len(plain) < SHORTEST_RANDOM or plain.isdigit():
        return False
    if re.fullmatch(rb"[0-9a-f]{32,}", plain):  # which changes less often
        return True
    kinds = plain.translate(_KINDS)
    changes = sum(one != other for one, other in itertools.pairwise(kinds))
    return changes > len(kinds) * (0.2 if 1 in kinds else 0.35)


def _random_words(content: bytes) -> Iterable[bytes]:
    for word in _WORD.findall(content):
        if len(word) <= LONGEST:
            pieces = list(filter(_is_random, re.split(rb"[/=]", word)))
            yield from pieces or filter(_is_random, [word] if b"+" in word else [])


@functools.cache
def _is_secret(name: str, value: str) -> bool:
    """A study may name any variable as that of its key."""
    by_name = re.search(rf"{_SECRET_NAME}(?![A-Z])", name.upper()) and len(value) >= SHORTEST
    by_value = _WORD.fullmatch(os.fsencode(value)) and _is_random(os.fsencode(value))
    return bool(by_name or by_value) and not value.startswith("/")


def found_in(content: bytes, *, guessing: bool) -> set[bytes]:
    """With `guessing`, anything that looks random is taken for a key, and so is a digest."""
    found = {match[match.lastindex or 0] for match in _INTRODUCED.finditer(content)}
    found |= {os.fsencode(value.strip()) for name, value in os.environ.items() if _is_secret(name, value)}
    found |= set(_random_words(content) if guessing else ())
    return {key for key in found if key and key in content}


def mask(content: bytes, keys: Iterable[bytes]) -> bytes:
    for key in sorted(keys, key=len, reverse=True):
        content = content.replace(key, MASK)
    return content


def masked(text: str, *, guessing: bool = True) -> str:
    """Call it before a text is cut, or half a key could stay."""
    content = text.encode(errors="replace")
    return mask(content, found_in(content, guessing=guessing)).decode(errors="replace")
