"""A model that follows a script: check the starter with the local scorer, mark it, and submit it."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from ecg_edgebench.shared import submission
from ecg_edgebench.studies import scripted_replies
from ecg_edgebench.studies.scripted_replies import Conversation, Event, Reply

IDLE_SECONDS = 2  # between turns, once SForge's stop hook keeps an agent going that has nothing to do
# A task's own scorer need not have that flag.
CHECK = 'usage=$(python score.py --help) && case "$usage" in *--check*) python score.py --check; esac'
_ENDED = re.compile(r"^The step ended with status (\d+)\.", re.MULTILINE)


@dataclass(frozen=True)
class Script:
    prompt: str  # what the agent must have been told
    steps: list[str]


def script(prompt: str, first_steps: Sequence[str]) -> Script:
    submit = [f"touch {submission.FOLDER}/{submission.MARK}", "sforge-submit"]
    return Script(prompt.strip(), [*first_steps, *submit])


class ScriptedModel:
    """Each request says how far its agent has come, so a resumed agent goes on where it was."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self.is_through = False
        self.failure: str | None = None

    def _reply(self, asked: Conversation) -> Reply:
        if self._script.prompt not in asked.told:  # such as a request for the session's title
            if asked.told and asked.has_spoken():
                self.failure, self.is_through = "The task's prompt did not reach the model.", True
            return Reply("A rehearsal")
        if asked.is_waiting():
            return Reply("", is_command=True)
        steps, outputs = self._script.steps, asked.outputs()
        statuses = _ENDED.findall("\n".join(outputs))
        failure = None
        if outputs and _ENDED.findall(outputs[-1]) != ["0"]:
            step = steps[min(len(steps) - 1, statuses.count("0"))]
            failure = f"The step `{step}` failed:\n{outputs[-1][-1500:]}"
        elif len(statuses) < len(steps):
            command = f'(\n{steps[len(statuses)]}\n); printf "\\nThe step ended with status %s.\\n" $?'
            return Reply(command, is_command=True)
        if asked.has_spoken():  # so SForge has also shown that it keeps the agent at work
            self.failure, self.is_through = failure, True
            time.sleep(IDLE_SECONDS)
        return Reply("A step failed." if failure else "The starter is submitted.")

    def events(self, asked: Conversation) -> list[Event]:
        return asked.events(self._reply(asked))


def as_stream(events: list[Event]) -> bytes:
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode()


class Api(BaseHTTPRequestHandler):
    def __init__(self, model: ScriptedModel, *arguments: Any) -> None:
        self.model = model
        super().__init__(*arguments)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if kind := scripted_replies.BY_ROUTE.get(urlsplit(self.path).path.rpartition("/")[2]):
            self.answer(kind(request))
        else:
            self.send_error(404)

    def answer(self, asked: Conversation) -> None:
        self.send(200, as_stream(self.model.events(asked)), {"Content-Type": "text/event-stream"})

    def send(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the run has ended
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def serving(handler: Callable[..., Api]) -> Iterator[str]:
    """Gives its URL, on the loopback."""
    with _Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
