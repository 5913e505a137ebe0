"""The server: the judge's loop, over Flower's messages. It writes `model.npz` and `report.json` to `out`."""

import json
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import Context, Message
from flwr.serverapp import Grid, ServerApp

from federation_app import PROTOCOL, Failed
from federation_app.keeper import Keeper
from federation_app.records import arrays_of, fields_of, pack
from public import checks
from runtime.running import wire
from runtime.scores.metrics import f1

TRANSIT_SECONDS = 60  # on top of a hospital's own time-out, so that its word on a hang comes first

app = ServerApp()


class Hospitals:
    def __init__(self, grid: Grid, count: int, timeout: int) -> None:
        deadline = time.monotonic() + timeout
        while len(nodes := list(grid.get_node_ids())) < count and time.monotonic() < deadline:
            time.sleep(0.5)
        if len(nodes) != count:
            raise Failed(f"{len(nodes)} SuperNodes are connected, but the run's `hospitals` is {count}")
        self._grid, self._timeout = grid, timeout
        self._names = {node: f"node {node}" for node in nodes}

    def ask(self, kind: str, stage: str, shared: wire.Arrays, **fields: Any) -> dict[str, Message]:
        """Every hospital's reply, in the order of their names."""
        messages = [Message(pack(shared, **fields), node, kind) for node in self._names]
        answered = self._grid.send_and_receive(messages, timeout=self._timeout + TRANSIT_SECONDS)
        replies = {reply.metadata.src_node_id: reply for reply in answered}
        for node in self._names:
            if node not in replies or replies[node].has_error():
                raise Failed(f"site {self._names[node]}, {stage}: no answer; see its SuperNode's log")
            said = fields_of(replies[node].content)
            self._names[node] = said["site"]
            if "failure" in said:
                raise Failed(f"site {said['site']}, {stage}: {said['failure']}")
        if len(set(self._names.values())) < len(self._names):
            raise Failed("two SuperNodes have the same `site`; give each a name of its own")
        return {self._names[node]: replies[node] for node in sorted(replies, key=self._names.__getitem__)}

    def dismiss(self) -> None:
        messages = [Message(pack({}), node, "query.stop") for node in self._names]
        self._grid.send_and_receive(messages, timeout=TRANSIT_SECONDS)


def _checked(arrays: wire.Arrays, stage: str) -> wire.Arrays:
    try:
        checks.check_arrays(arrays, PROTOCOL)
    except checks.Malformed as error:
        raise Failed(f"{stage}: {error}") from None
    return arrays


def _call(server: Keeper, message: wire.Message, stage: str) -> wire.Message:
    try:
        reply = server.call(message)
    except Failed as error:
        raise Failed(f"server, {stage}: {error}") from None
    _checked(reply.arrays, f"server, {stage}")
    return reply


def _federate(server: Keeper, hospitals: Hospitals) -> tuple[wire.Arrays, int]:
    rounds = checks.check_rounds(
        _call(server, wire.Message("rounds"), "at import").fields["rounds"], PROTOCOL
    )
    shared = _call(server, wire.Message("start"), "in start").arrays
    for number in range(rounds):
        stage = f"round {number}"
        replies = hospitals.ask("train", stage, shared, round=number)
        updates = [_checked(arrays_of(r.content), f"site {name}, {stage}") for name, r in replies.items()]
        if odd := checks.odd_one_out(updates):
            raise Failed(f"site {list(replies)[odd[0]]}, {stage}: {odd[1]}")
        for update in updates:
            _call(server, wire.Message("collect", arrays=update), stage)
        shared = _call(server, wire.Message("aggregate", {"round": number}, shared), stage).arrays
        print(f"Finished round {number}, {rounds - number - 1} to go", flush=True)
    return shared, rounds


def _evaluate(hospitals: Hospitals, shared: wire.Arrays) -> dict[str, Any]:
    replies = hospitals.ask("evaluate", "in prediction", shared)
    reports = {name: json.loads(fields_of(reply.content)["report"]) for name, reply in replies.items()}
    tested = {name: report for name, report in reports.items() if report}
    summary: dict[str, Any] = {"sites": list(reports), "local": {n: r["local"] for n, r in tested.items()}}
    if tested:
        summary["global"] = {"mi_f1": float(f1(np.sum([r["counts"] for r in tested.values()], 0)))}
    return summary


def _save(path: Path, arrays: wire.Arrays) -> None:
    # Not np.savez, which takes an array named `file` for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def _report(out: Path, report: dict[str, Any]) -> None:
    text = json.dumps(report, indent=2) + "\n"
    (out / "report.json").write_text(text, encoding="utf-8")
    print(text, end="", flush=True)


def _output_folder(context: Context) -> Path:
    out = Path(str(context.run_config["out"])).expanduser()
    if not out.is_absolute():
        raise Failed("""name a folder on the SuperLink's machine: --run-config 'out="/absolute/path"'""")
    out.mkdir(parents=True, exist_ok=True)
    if (out / "model.npz").exists():
        raise Failed(f"{out} already holds a model; remove it, or choose another `out`")
    return out


@app.main()
def main(grid: Grid, context: Context) -> None:
    out, timeout = _output_folder(context), int(context.run_config["timeout-seconds"])
    hospitals = Hospitals(grid, int(context.run_config["hospitals"]), timeout)
    server = Keeper.start({}, timeout)
    try:
        shared, rounds = _federate(server, hospitals)
        _save(out / "model.npz", shared)
        _report(out, {"valid": True, "rounds": rounds, **_evaluate(hospitals, shared)})
    except (Failed, checks.Malformed) as error:
        hospitals.dismiss()
        _report(out, {"valid": False, "summary": f"INVALID: {error}"})
        raise Failed(str(error)) from None  # so that Flower lists the run as failed
    finally:
        server.stop()
