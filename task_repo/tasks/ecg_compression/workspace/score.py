"""Score solution/ on held-out patients of your data, with the judge's own workers, checks and metric."""

import argparse
import dataclasses
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
from changes import show_change
from dataset import is_held_out
from timing import judges_seconds

from public.groups import Group, Record, Recording, Samples, groups_of
from public.round_trip import Passage, evidence, figures, round_trip, worst_passage
from public.rules import RAW_BYTES
from runtime.faults import Fault
from runtime.local.scorer import Request, exiting_on_failure, local_trial, save_arrays, scored
from runtime.parts import Part
from runtime.running import native
from runtime.running.submission import folder_members, select
from runtime.settings import ROOT, load_settings

RUNS = ROOT / "runs"  # the last run on each choice of recordings, and the worst error of the very last
FEW = {"check": {"holter": 1, "resting": 3}, "quick": {"holter": 2, "resting": 6}}  # of each source
CONCLUSIONS = {
    "usual": "Held-out score: {}",
    "all": "Score on all your patients: {}. It is too good if the codec was trained on them.",
    "quick": "Quick score: {}. So few recordings give another scale: compare it only with quick scores.",
}
AVX_512 = re.compile(rb"%zmm|%k[0-7]|%[xy]mm(1[6-9]|[23][0-9])|vpternlog")
RATES = range(125, 501)


@dataclasses.dataclass(frozen=True)
class AtAnotherRate(Recording):
    """Its `record` has the new rate."""

    recorded: Recording | None = None

    @property
    def samples(self) -> Samples:
        from scipy.signal import resample_poly  # slow to import

        assert self.recorded
        ratio = Fraction(self.record["fs"], self.recorded.record["fs"]).as_integer_ratio()
        return np.asarray(
            np.rint(resample_poly(self.recorded.samples.astype(float), *ratio, padtype="line")), np.int16
        )


def chosen_records(part: Part, size: str) -> list[Record]:
    records = [record for record in part.info["records"] if size == "all" or is_held_out(record)]
    if size not in FEW:
        return records
    alike: dict[tuple[str, str], list[Record]] = {}
    for record in sorted(records, key=lambda record: part.secret(record["name"])):
        alike.setdefault((record["of"], record["source"]), []).append(record)
    return [record for (of, _), own in alike.items() for record in own[: FEW[size][of]]]


def chosen_groups(size: str, names: list[str], fs: int | None) -> list[Group]:
    settings = load_settings()
    part = settings.cohort().part("public")
    groups = groups_of(part, settings.protocol, chosen_records(part, size))
    if unknown := set(names) - {name for group in groups for name in (group.name, group.kind, group.level)}:
        raise Fault(
            f"There is no group {min(unknown)!r}. Use a kind, a level or one of: "
            f"{', '.join(g.name for g in groups)}."
        )

    def at_rate(each: Recording) -> Recording:
        if not fs or each.record["of"] != "holter":
            return each
        return AtAnotherRate(each.part, each.record | {"fs": fs}, each.seconds, each.place, each)

    wanted = (group for group in groups if not names or {group.name, group.kind, group.level} & set(names))
    return [dataclasses.replace(group, recordings=[*map(at_rate, group.recordings)]) for group in wanted]


def show_groups(passages: list[Passage]) -> None:
    print(f"{'group, and source':20}{'recordings':>11}{'ratio':>9}{'bits a sample':>15}{'of its bytes':>14}")
    for passage in sorted(passages, key=lambda each: each.group.name):
        whole = figures(passage)
        rows = {passage.group.name: whole}
        if len(whole["by_source"]) > 1:
            rows |= {f"  {source}": own for source, own in whole["by_source"].items()}
        for name, each in rows.items():
            ratio, share = 8 * RAW_BYTES / each["bits"], each["bytes"] / whole["bytes"]
            print(f"{name:20}{each['recordings']:11}{ratio:9.2f}{each['bits']:15.3f}{share:14.0%}")


def show_broken(passages: list[Passage]) -> None:
    broken = [
        f"{coded.recording.record['name']} in {passage.group.name}"
        for passage in passages
        for coded in passage.coded
        if not coded.kept
    ]
    first = f", such as {', '.join(broken[:5])}" if broken else ""
    print(f"Recordings that broke a bound: {len(broken)}{first}")


def show_time(passages: list[Passage]) -> None:
    settings = load_settings()
    limits, protocol = settings.cohort().limits, settings.protocol
    feedback, final = (
        judges_seconds(passages, protocol["sizes"][cohort], limits.cpus) for cohort in ("feedback", "final")
    )
    print(
        f"At this pace, these groups would take about {feedback:.0f} of {limits.seconds:g} s for feedback, "
        f"and {final:.0f} of {protocol['final_seconds']} s for the final score."
    )


def warn_of_newer_instructions(solution: Path) -> None:
    """They may run here and in the feedback's judge, and then fail in the final one."""
    for name, content in select(folder_members(solution), load_settings().cohort().limits).items():
        if native.is_native(content) and shutil.which("objdump"):
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(content)
                listing = subprocess.run(["objdump", "-d", file.name], capture_output=True).stdout
            if AVX_512.search(listing):
                print(
                    f"warning: {name} uses AVX-512, which a judge may lack. Build with -march={native.LEVEL}."
                )


def score(arguments: argparse.Namespace) -> None:
    groups = chosen_groups(arguments.size, arguments.group, arguments.fs)
    request = Request(arguments.solution, folds=1, seed=0, check=arguments.size == "check")
    warn_of_newer_instructions(request.solution)
    with local_trial(request) as trial:
        passages = round_trip(trial, groups, public=True)
    if request.check:
        print("The interface is in order: 3 of 3 gates passed.")
        show_broken(passages)
        return
    show_groups(passages)
    show_broken(passages)
    show_time(passages)
    choice = repr(
        [(group.name, [(each.record, each.place) for each in group.recordings]) for group in groups]
    )
    last, totals = RUNS / f"{hashlib.sha256(choice.encode()).hexdigest()[:12]}.npz", evidence(passages)
    if last.exists():
        show_change(passages, np.load(last)["denominator"])
    else:
        print("This is the first run on these recordings. The next is compared with it.")
    RUNS.mkdir(exist_ok=True)
    save_arrays(last, totals.sums)
    if (passage := worst_passage(passages)) and passage.worst:
        save_arrays(RUNS / "worst.npz", vars(passage.worst) | {"group": passage.group.name})
    scorer = scored(totals)
    shown = scorer.scale.show_with_interval(scorer.score, scorer.interval)
    print(CONCLUSIONS[arguments.size].format(shown))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solution", nargs="?", type=Path, default=ROOT / "solution")
    sizes = {
        "check": "only check the interface",
        "quick": "use a few recordings",
        "all": "use your training patients too, which shows smaller changes to a codec without weights",
    }
    for size, text in sizes.items():
        parser.add_argument(
            f"--{size}", dest="size", action="store_const", const=size, default="usual", help=text
        )
    parser.add_argument(
        "--group", action="append", default=[], help="such as live_10uV, live or 10uV; may be repeated"
    )
    parser.add_argument(
        "--fs", type=int, metavar="HZ", help=f"resample the Holters to {RATES[0]} to {RATES[-1]} Hz"
    )
    arguments = parser.parse_args()
    if arguments.fs is not None and arguments.fs not in RATES:
        parser.error(f"--fs must be from {RATES[0]} to {RATES[-1]}")
    with exiting_on_failure():
        score(arguments)
    return 0


if __name__ == "__main__":
    sys.exit(main())
