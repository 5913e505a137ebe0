"""The only process that imports a submission. It answers the evaluator's messages, one by one."""

import contextlib
import errno
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from runtime.confinement.guards import Cell, confine
from runtime.faults import BadAnswer
from runtime.running.solution import advice, allow_thread_pools, load
from runtime.startup import importing


def main(launch: str) -> None:
    spec = json.loads(launch)
    cell = Cell(**spec["cell"])
    because: dict[str, str] = {}
    isolation = confine(cell, because)
    if not cell.alone:
        allow_thread_pools()
    if cell.root:  # so that the local scorer, which may be unable to change its root, finds no program either
        os.environ["PATH"] = cell.home
    solution = os.path.join(cell.home, "solution")
    os.chdir(solution)
    _serve(spec, solution, {**isolation, "because": because})


def _serve(spec: dict[str, Any], solution: str, confinement: dict[str, Any]) -> None:
    # NumPy starts threads on import, and guards bind only the threads that start after them.
    with importing():
        from runtime.running.wire import Message, WireError, decode, encode
        from runtime.settings import resolve

        make_adapter = resolve(spec["adapter"])
    requests, replies = open(spec["requests"], "rb"), open(spec["replies"], "wb")  # noqa: SIM115

    def fill(buffer: memoryview) -> None:
        if requests.readinto(buffer) != len(buffer):
            os._exit(0)

    def reply(message: Message) -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        replies.writelines(encode(message))
        replies.flush()

    reply(Message("confined", confinement))
    adapter = None
    while True:
        request = decode(fill, sys.maxsize)
        try:
            if request.kind == "load":
                adapter = make_adapter(load(Path(solution)), spec["protocol"], spec["files"])
                reply(Message("done"))
            else:
                reply(getattr(adapter, request.kind)(request) or Message("done"))
        except (BadAnswer, WireError) as error:
            reply(Message("bad_answer", {"text": str(error)[:2000]}))
        except BaseException as error:
            reply(Message("raised", _describe(error, solution)))


def _describe(error: BaseException, solution: str) -> dict[str, Any]:
    """The traceback from the submission's first frame on, with paths as the agent knows them."""
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(solution):
        frames = frames.tb_next
    outside = frames is None and not isinstance(error, SyntaxError)
    lines = traceback.format_exception(type(error), error, error.__traceback__ if outside else frames)
    code = f"{Path(__file__).parents[2]}{os.sep}"
    text = "".join([*lines, advice(error, Path(solution))]).replace(solution, "solution").replace(code, "")
    bounded = text if len(text) <= 16000 else f"{text[:4000]}\n[...]\n{text[-12000:]}"
    disk_full = any(os.strerror(code) in text for code in (errno.ENOSPC, errno.EDQUOT))  # libraries wrap it
    return {"text": bounded, "outside": outside, "disk_full": disk_full}
