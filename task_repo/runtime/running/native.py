"""What native code may expect of the processor, and who is to blame when it crashes."""

import contextlib
import re
import signal
from collections.abc import Iterable
from pathlib import Path

from runtime.faults import Fault

LEVEL = "x86-64-v3"
_FEATURES = (  # as Linux names them
    *("cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"),
    *("avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"),
)
_X86_64_CODE = re.compile(rb"\x7fELF.{14}\x3e\x00", re.DOTALL)
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGTRAP)


def _features() -> list[str]:
    with contextlib.suppress(OSError):
        return Path("/proc/cpuinfo").read_text().split()
    return []


def _require_level() -> None:
    present = _features()
    if lacking := [feature for feature in _FEATURES if feature not in present]:
        raise Fault(
            f"Native code may rely on {LEVEL}, but this processor lacks {', '.join(lacking[-4:])}. "
            "Judge this submission on an x86-64 machine with AVX2."
        )


def is_native(content: bytes) -> bool:
    return bool(_X86_64_CODE.match(content))


def require_processor_for(contents: Iterable[bytes]) -> None:
    if any(map(is_native, contents)):
        _require_level()


def crash(returncode: int) -> str | None:
    """What to tell of a process that its own code brought down. Raises `Fault` if the machine may have."""
    if -returncode == signal.SIGILL:
        _require_level()
        return f"native code met an illegal instruction; build it with -march={LEVEL}, and no higher"
    if -returncode in _CRASHES:
        return f"native code crashed with {signal.Signals(-returncode).name}"
    return None
