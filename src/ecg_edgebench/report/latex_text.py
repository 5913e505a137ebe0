"""Any text as plain ASCII that pdflatex sets with its standard fonts, with no command of its own."""

import re
import unicodedata

from ecg_edgebench.report.tables import one_line

# A paper that has fonts for more, as under XeLaTeX, can define this first.
PREAMBLE = r"\providecommand{\codepoint}[1]{{\scriptsize[U+#1]}}"
UNBROKEN_EMS = 7.5  # a longer word may break
_BREAK = r"\allowbreak{}"
_CODEPOINT_EMS = 5.0
_EMS = {**dict.fromkeys(" .,-()ijlftr", 0.4), **dict.fromkeys("mw%", 0.85), **dict.fromkeys("MW", 1.05)}

_SIGNS = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    "`": "{}`{}",  # or it joins its neighbours to make another sign
    "\0": "{}",  # stands between two dashes or quotes, for the same reason
    '"': r"\texttt{\char34}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
    "±": r"$\pm$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "°": r"$^\circ$",
    "²": "$^2$",
    "³": "$^3$",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{EN DASH}": "--{}",
    "\N{EM DASH}": "---{}",
}
_SMALL_GREEK = (  # in Unicode's order
    r"\alpha \beta \gamma \delta \epsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho "
    r"\varsigma \sigma \tau \upsilon \phi \chi \psi \omega"
)
_CAPITAL_GREEK = (
    r"A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P \Sigma \Sigma T \Upsilon \Phi X \Psi \Omega"
)
_GREEK = {
    **{chr(0x3B1 + at): name for at, name in enumerate(_SMALL_GREEK.split())},
    **{chr(0x391 + at): rf"\mathrm{{{name}}}" for at, name in enumerate(_CAPITAL_GREEK.split())},
}
_ACUTE = "\N{COMBINING ACUTE ACCENT}"
_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_MARKS, "`'^~=u.\"rHvc", strict=True))


def _character(character: str) -> str:
    if character in _SIGNS or character.isascii():
        return _SIGNS.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    base, mark = decomposed[0], decomposed[1:]
    if base in _GREEK and mark in ("", _ACUTE):
        return rf"$\acute{{{_GREEK[base]}}}$" if mark else f"${_GREEK[base]}$"
    if mark in _ACCENTS and base.isascii() and base.isalpha():
        return f"\\{_ACCENTS[mark]}{{{base}}}"
    return rf"\codepoint{{{ord(character):04X}}}"


def ems(plain: str) -> float:
    """Its width, a little too high."""

    def width(character: str) -> float:
        if _character(character).startswith(r"\codepoint"):
            return _CODEPOINT_EMS
        return _EMS.get(character, 0.54 if character.islower() or character.isdigit() else 0.8)

    return sum(map(width, plain))


def _word(word: str) -> str:
    """A long one breaks after its dashes and slashes, and elsewhere only if it has none."""
    if ems(word) <= UNBROKEN_EMS:
        return "".join(map(_character, word))
    pieces = re.findall(r"[^-/_]*[-/_]|[^-/_]+", word)
    return _BREAK.join(map(_word, pieces if len(pieces) > 1 else word))


def text(plain: str) -> str:
    apart = re.sub(r"([-'])(?=\1)", "\\1\0", unicodedata.normalize("NFC", one_line(plain)))
    return " ".join(map(_word, apart.split()))
