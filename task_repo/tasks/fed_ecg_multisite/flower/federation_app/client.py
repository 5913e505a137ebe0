"""A hospital. Its SuperNode's `--node-config` gives `site`, `train` and perhaps `test`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from federation_app import PROTOCOL, Failed
from federation_app.keeper import Keeper
from federation_app.records import arrays_of, fields_of, pack
from federation_app.site_data import files_in, read_site
from public import checks, metrics
from public.sites import Site
from runtime.running import wire

app = ClientApp()


def _name(context: Context) -> str:
    return str(context.node_config.get("site", f"node {context.node_id}"))


def _timeout(context: Context) -> int:
    return int(context.run_config["timeout-seconds"])


def _running_keeper(context: Context) -> Keeper | None:
    record = context.state.config_records.get("keeper")
    return Keeper(Path(str(record["folder"]))) if record else None


def _open_site(context: Context) -> Keeper:
    if not {"site", "train"} <= context.node_config.keys():
        raise Failed("""start its SuperNode with --node-config 'site="NAME" train="FOLDER"'""")
    folder = Path(str(context.node_config["train"]))
    read_site(_name(context), folder)
    if "test" in context.node_config:  # a bad folder should fail now, not after the last round
        read_site(_name(context), Path(str(context.node_config["test"])))
    keeper = Keeper.start(files_in(folder), _timeout(context))
    context.state["keeper"] = ConfigRecord({"folder": str(keeper.folder)})
    keeper.call(wire.Message("open_site", {"name": _name(context)}))
    return keeper


def _train(content: RecordDict, context: Context) -> RecordDict:
    number = fields_of(content)["round"]
    keeper = _running_keeper(context) if number else _open_site(context)
    if keeper is None:
        raise Failed("its SuperNode lost the run's state; start the run again")
    update = keeper.call(wire.Message("train", {"round": number}, arrays_of(content))).arrays
    checks.check_arrays(update, PROTOCOL)
    return pack(update, site=_name(context))


def _scores(keeper: Keeper, shared: wire.Arrays, test: Site) -> Any:
    keeper.call(wire.Message("keep_model", arrays=shared))
    scores = []
    for first in range(0, len(test.signals), PROTOCOL["batch"]):
        signals = test.signals[first : first + PROTOCOL["batch"]]
        reply = keeper.call(wire.Message("predict", arrays={"signals": signals}))
        scores.append(checks.check_scores(reply.arrays, len(signals), PROTOCOL))
    return np.concatenate(scores)


def _evaluate(content: RecordDict, context: Context) -> RecordDict:
    """Only totals leave the hospital: its LOCAL metrics, and its share of GLOBAL's three counts."""
    keeper, shared, report = _running_keeper(context), arrays_of(content), {}
    if keeper and "test" in context.node_config:
        test, threshold = read_site("", Path(str(context.node_config["test"]))), PROTOCOL["threshold"]
        fresh = Keeper.start({}, _timeout(context))
        try:
            counts = metrics.tally(test.labels, _scores(fresh, shared, test), threshold).sum((0, 1))
        finally:
            fresh.stop()
        local = metrics.headline(test.labels, _scores(keeper, shared, test), threshold)
        report = {"local": local, "counts": counts.tolist()}
    return _stop(content, context, report=json.dumps(report))


def _stop(content: RecordDict, context: Context, **fields: str) -> RecordDict:
    if keeper := _running_keeper(context):
        keeper.stop()
    return pack({}, site=_name(context), **fields)


def _answer(step: Callable[[RecordDict, Context], RecordDict], message: Message, context: Context) -> Message:
    try:
        content = step(message.content, context)
    except Failed as failed:
        content = _stop(message.content, context, failure=str(failed))
    except checks.Malformed as malformed:
        print(f"error: {malformed}", flush=True)  # its detail stays in this hospital's log
        content = _stop(message.content, context, failure=malformed.category)
    return Message(content, reply_to=message)


@app.train()
def train(message: Message, context: Context) -> Message:
    return _answer(_train, message, context)


@app.evaluate()
def evaluate(message: Message, context: Context) -> Message:
    return _answer(_evaluate, message, context)


@app.query("stop")
def stop(message: Message, context: Context) -> Message:
    return _answer(_stop, message, context)
