"""A model that follows a script: check the starter with the local scorer, mark it, and submit it."""

import json
import re
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from ecg_edgebench.harness.running import dialects, servers
from ecg_edgebench.harness.running.dialects import Dialect, Reply
from ecg_edgebench.shared import submission

IDLE_SECONDS = 2  # between turns, once SForge's stop hook keeps an agent going that has nothing to do
_ENDED = re.compile(r"^The step ended with status (\d+)\.", re.MULTILINE)


@dataclass(frozen=True)
class Script:
    prompt: str  # what the agent must have been told
    steps: list[str]


def script(prompt: str, *, scores_locally: bool) -> Script:
    # A task's own scorer need not have that flag.
    check = 'usage=$(python score.py --help) && case "$usage" in *--check*) python score.py --check; esac'
    submit = [f"touch {submission.FOLDER}/{submission.MARK}", "sforge-submit"]
    return Script(prompt.strip(), [check, *submit] if scores_locally else submit)


class ScriptedModel:
    """Each request says how far its agent has come, so a resumed agent goes on where it was."""

    def __init__(self, scripts: dict[str, Script]) -> None:
        self._scripts = scripts
        self.ended: dict[tuple[str, str], str | None] = {}  # by run and task: what went wrong, if anything

    def _reply(self, run_id: str, asked: Dialect, told: str) -> Reply:
        task_id = next((name for name, each in self._scripts.items() if each.prompt in told), None)
        if task_id is None:  # such as a request for the session's title
            if told and asked.has_spoken():
                self.ended |= {
                    (run_id, name): "The task's prompt did not reach the model." for name in self._scripts
                }
            return Reply("A rehearsal")
        if asked.is_waiting():
            return Reply("", is_command=True)
        steps, outputs = self._scripts[task_id].steps, asked.outputs()
        statuses = _ENDED.findall("\n".join(outputs))
        failure = None
        if outputs and _ENDED.findall(outputs[-1]) != ["0"]:
            step = steps[min(len(steps) - 1, statuses.count("0"))]
            failure = f"The step `{step}` failed:\n{outputs[-1][-1500:]}"
        elif len(statuses) < len(steps):
            command = f'{steps[len(statuses)]}; printf "\\nThe step ended with status %s.\\n" $?'
            return Reply(command, is_command=True)
        if asked.has_spoken():  # so SForge has also shown that it keeps the agent at work
            self.ended[run_id, task_id] = failure
            time.sleep(IDLE_SECONDS)
        return Reply("A step failed." if failure else "The starter is submitted.")

    def handler(self) -> type[servers.Handler]:
        """Its paths start with a run's id."""
        model = self

        class Api(servers.Handler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                _, run_id, *route = urlsplit(self.path).path.split("/")
                if not route or route[-1] not in dialects.BY_ROUTE:
                    self.send_error(404)
                    return
                asked = dialects.BY_ROUTE[route[-1]](request)
                # A request without tools is the program's own, even if it quotes the prompt.
                told = "\n".join(dialects.texts(request)) if request.get("tools") else ""
                events = asked.events(model._reply(run_id, asked, told))
                body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
                self.begin(len(body), "text/event-stream")
                self.wfile.write(body.encode())

        return Api
