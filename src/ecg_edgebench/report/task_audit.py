"""The audit of a task in words and cells, for the terminal and the page alike."""

from collections.abc import Iterator

from ecg_edgebench.results.task_audit import AuditedSolution, TaskAudit

HEADER = (
    "solution",
    "local",
    "local estimate of final",
    "feedback",
    "final",
    "seconds",
    "time",
    "memory",
    "size",
)


def cells(audit: TaskAudit, row: AuditedSolution) -> list[str]:
    scale = audit.scale
    scores = (
        "-" if each is None else scale.show(each, more=1)
        for each in (row.local, row.local_final, row.feedback)
    )
    final = "-" if row.final is None else scale.show_with_interval(row.final, row.interval)
    shares = (
        "-" if each is None else f"{each:.0%}" for each in (row.time_share, row.memory_share, row.size_share)
    )
    return [row.name, *scores, final, f"{row.seconds or 0:.0f}", *shares]


def sentences(audit: TaskAudit) -> Iterator[str]:
    scale = audit.scale
    yield "Time, memory and size are the largest shares of their limits that a solution took."
    if room := audit.room:
        gain = scale.show_with_interval(room.gain, room.interval, signed=True)
        ends = f"from {scale.show(room.against)} to {scale.show(room.submission)}"
        yield f"From the best trivial answer to the reference, the final score goes {ends}: {gain}."
    if audit.resolves:
        shown = (
            f"Its {audit.patients} patients show a gain of {scale.show(audit.resolves)} four times in five."
        )
        needs = (f"A gain of {scale.show(each.gain)} would need {each.patients:,}." for each in audit.needs)
        yield " ".join([shown, *needs])
    if audit.local_leads:
        yield "Wherever one solution is clearly better than another, the local score agrees."
    elif audit.local_leads is None:
        yield "No pair of solutions tells whether the local score leads the right way."


def verdict(audit: TaskAudit) -> str:
    return "The task is sound." if audit.sound else "The task is NOT sound."
