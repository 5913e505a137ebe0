"""Score solution/ on held-out patients of your data, with the judge's own workers, checks and metric."""

import argparse
import dataclasses
import hashlib
import statistics
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
from dataset import is_held_out

from public.groups import Group, Recording, Samples, groups_of
from public.round_trip import Passage, evidence, figures, round_trip, worst_passage
from runtime.faults import Fault
from runtime.local.scorer import Request, local_trial, reporting, save_arrays, scored
from runtime.scores.evidence import Totals
from runtime.scores.scorer import Scorer, interval
from runtime.settings import ROOT, load_settings

RUNS = ROOT / "runs"  # the last run on each choice of recordings, and the worst error of the very last
SIZES = {"check": (1, 3), "quick": (3, 12), "usual": (99, 60)}  # Holters and resting records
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


def chosen_groups(size: str, names: list[str], fs: int | None) -> list[Group]:
    settings = load_settings()
    part = settings.cohort().part("public")
    held_out = sorted(
        filter(is_held_out, part.info["records"]), key=lambda record: part.secret(record["name"])
    )
    kinds = ([record for record in held_out if record["of"] == of] for of in ("holter", "resting"))
    records = [record for own, most in zip(kinds, SIZES[size], strict=True) for record in own[:most]]
    groups = groups_of(part, settings.protocol, records)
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


def show_time(passages: list[Passage]) -> None:
    """What the first recording takes beyond the others, as for compiling, is counted only once."""
    settings, once, growing = load_settings(), 0.0, 0.0
    sizes, limits = settings.protocol["sizes"], settings.cohort().limits
    for passage in passages:
        first, *others = passage.coded
        rate = statistics.fmean(coded.seconds / coded.samples for coded in others or [first])
        once += passage.start_up + max(0, first.seconds - rate * first.samples)
        growing += rate * sizes["feedback_samples"][passage.group.kind]
    feedback, final = ((once + growing * times) / limits.cpus for times in (1, sizes["final_times"]))
    print(
        f"At this pace, these groups would take about {feedback:.0f} of {limits.seconds:g} s for feedback, "
        f"and {final:.0f} of {sizes['final_seconds']} s for the final score."
    )


def show_change(now: Scorer, file: Path) -> None:
    if not file.exists():
        print("This is the first run on these recordings. The next is compared with it.")
        return
    assert isinstance(now.evidence, Totals)
    before = scored(dataclasses.replace(now.evidence, sums=dict(np.load(file))))
    low, high = interval(100 * (now.resampled / before.resampled - 1)) or (np.nan, np.nan)
    verdict = "better" if low > 0 else "worse" if high < 0 else "no clear change"
    change = 100 * (now.score / before.score - 1)
    print(f"Against the last run on these recordings: {change:+.2f}% ({low:+.2f} to {high:+.2f}), {verdict}.")


def score(arguments: argparse.Namespace) -> None:
    groups = chosen_groups(arguments.size, arguments.group, arguments.fs)
    request = Request(arguments.solution, folds=1, seed=0, check=arguments.size == "check")
    with local_trial(request) as trial:
        passages = round_trip(trial, groups, public=True)
    scorer, by_group = scored(totals := evidence(passages)), {p.group.name: figures(p) for p in passages}
    if request.check:
        print("The interface is in order: 3 of 3 gates passed.")
        print(f"Recordings that broke a bound: {sum(each['broken'] for each in by_group.values())}")
        return
    print(f"{'group':18}{'recordings':>11}{'ratio':>9}{'bits a sample':>15}{'broke a bound':>15}")
    for name, ratio in scorer.groups.items():
        each = by_group[name]
        print(f"{name:18}{each['recordings']:11}{ratio:9.2f}{each['bits']:15.3f}{each['broken']:15}")
    show_time(passages)
    choice = repr(
        [(group.name, [(each.record, each.place) for each in group.recordings]) for group in groups]
    )
    show_change(scorer, last := RUNS / f"{hashlib.sha256(choice.encode()).hexdigest()[:12]}.npz")
    RUNS.mkdir(exist_ok=True)
    save_arrays(last, totals.sums)
    if (passage := worst_passage(passages)) and passage.worst:
        save_arrays(RUNS / "worst.npz", vars(passage.worst) | {"group": passage.group.name})
    print(f"Held-out score: {scorer.scale.show_with_interval(scorer.score, scorer.interval)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solution", nargs="?", type=Path, default=ROOT / "solution")
    for size, text in (("check", "only check the interface"), ("quick", "use a few recordings")):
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
    return reporting(lambda: score(arguments))


if __name__ == "__main__":
    sys.exit(main())
