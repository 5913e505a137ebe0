"""What the tests of `run` share."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from ecg_edgebench.containers import janitor
from ecg_edgebench.task.scaffold import create_task
from stopping import as_in_a_terminal
from support import cli


def rehearsal(folder, task, agent, program, *more):
    flags = ["--rehearse", "--agent-program", program, "--delivery", folder]
    return ["run", task, "--agent", agent, *flags, *more]


def program(folder, script, name="program"):
    """A shell script in an agent's place."""
    (folder / name).write_text(f"#!/bin/bash\n{script}\n")
    return folder / name


@contextlib.contextmanager
def small_delivery(client, folder, task_id):
    create_task(folder / "task_repo", task_id)
    assert cli("generate", cwd=folder).returncode == 0
    yield folder
    for image in client.images.list(f"*.{task_id}*"):
        client.images.remove(image.tags[0])


def left_behind(client, task_id, logs):
    running = functools.partial(processes_with, f"SFORGE_LOG_DIR={logs}", "environ")
    containers = client.api.containers(all=True, filters={"name": task_id})
    within(2 * janitor.PATIENCE_SECONDS, lambda: not running())  # the janitor outlives its command by design
    return [each["Names"] for each in containers] + running()


def launched(arguments, logs, code=0, **options):
    """Its runs, each with its folder."""
    done = cli(*arguments, "--logs", logs, "--json", **options)
    assert done.returncode == code, done.stdout + done.stderr
    printed = json.loads(done.stdout)
    assert printed["logs"] == str(logs)
    return [(run, logs / "runs" / run["run_id"] / run["task"]) for run in printed["runs"]]


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


@contextlib.contextmanager
def in_background(arguments, logs, **variables):
    """The command, and the file with all that it prints."""
    said = logs.with_name("said")
    with said.open("w") as file:
        command = subprocess.Popen(
            [sys.executable, "-m", "ecg_edgebench", *map(str, arguments), "--logs", logs],
            env=os.environ | variables,
            stdout=file,
            stderr=file,
            start_new_session=True,
            preexec_fn=as_in_a_terminal,
        )
    try:
        yield command, said
    finally:
        command.kill()
        command.wait()


def processes_with(text, part):
    """The ids of those whose `cmdline` or `environ` holds this text."""
    found = []
    for file in Path("/proc").glob(f"[0-9]*/{part}"):
        with contextlib.suppress(OSError):
            if text.encode() in file.read_bytes():
                found.append(int(file.parent.name))
    return found


def board(logs, task_id, *more, **options):
    done = cli("leaderboard", logs, "--json", *more, **options)
    assert done.stdout.startswith('{"format"'), done.stdout + done.stderr
    return json.loads(done.stdout)["tasks"][task_id]


def flags(row):
    return {flag["id"] for flag in row["flags"]}
