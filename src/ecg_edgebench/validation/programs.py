"""Whether the base image has the programs that SForge needs to install an agent and let it submit."""

import re
import shlex
from collections.abc import Iterable, Iterator

from ecg_edgebench import paths
from ecg_edgebench.delivery.sforge1_files import BenchmarkFile
from ecg_edgebench.schema import Stored, parse
from ecg_edgebench.task.safe_yaml import read_yaml
from ecg_edgebench.validation.context import Context, refuse

FOR_SUBMITTING = ("bash", "curl", "gzip", "jq", "tar")  # what `sforge-submit` runs
_FROM_NODE = {"node", "npm"}  # the first install command brings these
_ALWAYS_THERE = {"bash", "cat", "chown", "gzip", "mkdir", "tar", "sudo"}  # Debian's own, and SForge adds sudo
_PACKAGES = {"xz": "xz-utils"}  # where it is not named as its program is
_UNPACKERS = {"J": "xz", "j": "bzip2", "z": "gzip"}  # by tar's flag
_HEREDOC = re.compile(r"<<\s*'?(\w+)'?\n.*?\n\1$", re.DOTALL | re.MULTILINE)
_NO_PROGRAM = re.compile(r"\w+=.*|-.*|if|then|else|fi")


class _Installs(Stored):
    install_commands: list[str]


def _commands(script: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(_HEREDOC.sub("", script).replace("\n", " ; "), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    words: list[str] = []
    for word in [*lexer, ";"]:
        if word in (";", "&&", "||", "|"):
            yield words
            words = []
        else:
            words.append(word)


def _programs(words: list[str]) -> Iterator[str]:
    if not words or words[0] == "[":
        return
    first, *rest = words
    if _NO_PROGRAM.fullmatch(first):
        yield from _programs(rest)
        return
    yield first
    if first == "sudo":
        yield from _programs(rest)
    elif first == "bash" and "-c" in rest:
        yield from (name for inner in _commands(rest[rest.index("-c") + 1]) for name in _programs(inner))
    elif first == "tar":
        flags = "".join(word for word in rest if re.fullmatch("-[A-Za-z]+", word))
        yield from (name for flag, name in _UNPACKERS.items() if flag in flags)


def needed(install_commands: Iterable[str]) -> list[str]:
    """Read from the commands, so that a new release's needs are noticed."""
    found = {name for script in install_commands for words in _commands(script) for name in _programs(words)}
    return sorted((found | set(FOR_SUBMITTING)) - _FROM_NODE)


def agent_programs(context: Context) -> str:
    loaded = context.through_sforge({}).values()
    installs = [parse(_Installs, task.as_json(), "SForge's agents") for task in loaded]
    programs = needed(command for each in installs for command in each.install_commands)
    benchmark = parse(BenchmarkFile, read_yaml(context.folder / paths.BENCHMARK), paths.BENCHMARK)
    refuse(
        (
            f"SForge's agents need {program}, and the base image {name} lacks the package {package}"
            for name, base in benchmark.base_images.items()
            for program in programs
            if program not in _ALWAYS_THERE
            and (package := _PACKAGES.get(program, program)) not in base.extra_packages
        ),
        f"No agent could start. Run `ecg-edgebench generate`; {paths.BENCHMARK} must list it.",
    )
    return "The base image has every program that SForge needs to install its agents and to submit."
