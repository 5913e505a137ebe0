"""The federation's loop, the same for the judge and for the local scorer.

The server, each hospital and the final predictor are workers that share nothing. All that passes between
them passes through here, where it is checked and counted.
"""

import contextlib
import hashlib
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from public import checks
from public.sites import Site
from runtime.faults import Gate
from runtime.parts import Part
from runtime.running.trial import Trial
from runtime.running.wire import Arrays, Message
from runtime.running.worker import Worker

Files = Mapping[str, Path]  # `signals` and `labels`, holding one hospital's recordings and no others
Scores = NDArray[np.float64]
Rows = Sequence[tuple[Site, int]]
Watch = Callable[[int, Mapping[str, Arrays]], None]  # is shown a round's number and updates


@dataclass(frozen=True)
class Run:
    rounds: int
    shared: Arrays  # the last shared model
    traffic: dict[str, dict[str, int]]  # for each hospital, the bytes `up` and `down`
    scores: dict[str, Scores]  # the fresh predictor's, for each test site
    local_scores: dict[str, Scores]  # each hospital's own; the predictor's for any other test site


def stored_files(part: Part) -> dict[str, Files]:
    return {
        site: {kind: part.path(f"{site}.{kind}") for kind in ("signals", "labels")}
        for site in part.info["sites"]
    }


def write_files(trial: Trial, rows: Rows) -> Files:
    """Files for a hospital that holds these recordings, where no worker can open them."""
    folder = Path(tempfile.mkdtemp(dir=trial.private))
    files = {kind: folder / f"{kind}.npy" for kind in ("signals", "labels")}
    for kind, path in files.items():
        first = getattr(rows[0][0], kind)
        array = np.lib.format.open_memmap(path, "w+", first.dtype, (len(rows), *first.shape[1:]))
        for place, (site, row) in enumerate(rows):
            array[place] = getattr(site, kind)[row]
    return files


@contextlib.contextmanager
def _blaming(worker: Worker, gate: Gate = "predictions") -> Iterator[None]:
    try:
        yield
    except checks.Malformed as error:
        raise worker.rejection(gate, error.category, error.detail) from None


def _shuffled(sites: Sequence[Site]) -> Rows:
    """Ordered by a hash of the signal. A seeded shuffle could be undone, to learn each recording's site."""
    rows = [(site, row) for site in sites for row in range(len(site.signals))]
    return sorted(rows, key=lambda at: hashlib.sha256(at[0].signals[at[1]].tobytes()).digest())


class _Federation:
    def __init__(self, trial: Trial, hospitals: Mapping[str, Files], max_rounds: int | None) -> None:
        self._trial = trial
        self._protocol = trial.protocol
        self._max_bytes = trial.protocol["message_mib"] << 20
        # The server goes first and alone. It has then seen no data, so the agent may read its errors.
        [self._server] = trial.start_apart({"server": {}})
        with _blaming(self._server, "loads"):
            reply = self._server.call(Message("rounds"), public=True)
            rounds = checks.check_rounds(reply.fields.get("rounds"), self._protocol)
        self.rounds = min(rounds, max_rounds or rounds)
        self._server.stage = "server, in start"
        self._server.send(Message("start"), public=True)
        self.shared = self._receive_arrays(self._server)
        names = sorted(hospitals)
        workers = trial.start_apart({f"site {name}": hospitals[name] for name in names})
        self._hospitals = dict(zip(names, workers, strict=True))
        self.traffic = {name: {"up": 0, "down": 0} for name in names}
        for name, hospital in self._hospitals.items():
            hospital.call(Message("open_site", {"name": name}))

    def _receive_arrays(self, worker: Worker) -> Arrays:
        arrays = worker.receive(self._max_bytes).arrays
        with _blaming(worker):
            checks.check_arrays(arrays, self._protocol)
        return arrays

    def _broadcast(self, message: Message, stage: str) -> None:
        size = checks.message_bytes(message.arrays)
        for name, hospital in self._hospitals.items():
            hospital.stage = f"site {name}, {stage}"
            hospital.send(message)
            self.traffic[name]["down"] += size

    def play(self, number: int) -> dict[str, Arrays]:
        self._broadcast(Message("train", {"round": number}, self.shared), f"round {number}")
        workers = list(self._hospitals.values())
        updates = [self._receive_arrays(hospital) for hospital in workers]
        if odd := checks.odd_one_out(updates):
            with _blaming(workers[odd[0]]):
                raise odd[1]
        self._server.stage = f"server, round {number}"
        for name, update in zip(self._hospitals, updates, strict=True):
            self.traffic[name]["up"] += checks.message_bytes(update)
            self._server.call(Message("collect", arrays=update))
        self._server.send(Message("aggregate", {"round": number}, self.shared))
        self.shared = self._receive_arrays(self._server)
        return dict(zip(self._hospitals, updates, strict=True))

    def predict_locally(self, tests: Sequence[Site]) -> dict[str, Scores]:
        self._server.stop()
        self._broadcast(Message("keep_model", arrays=self.shared), "in LOCAL prediction")
        for hospital in self._hospitals.values():
            hospital.receive()
        scores = self._predict({self._hospitals[t.name]: [t] for t in tests if t.name in self._hospitals})
        for hospital in self._hospitals.values():
            hospital.stop()
        return scores

    def predict_globally(self, tests: Sequence[Site]) -> dict[str, Scores]:
        [predictor] = self._trial.start_apart({"in GLOBAL prediction": {}})
        predictor.call(Message("keep_model", arrays=self.shared))
        scores = self._predict({predictor: tests})
        predictor.stop()
        return scores

    def _predict(self, work: Mapping[Worker, Sequence[Site]]) -> dict[str, Scores]:
        """Each worker scores its sites' signals, batch by batch and side by side with the others."""
        size, queues = self._protocol["batch"], {worker: _shuffled(sites) for worker, sites in work.items()}
        scores = {site.name: np.zeros(site.labels.shape) for sites in work.values() for site in sites}
        for start in range(0, max(map(len, queues.values()), default=0), size):
            batches = {w: rows[start : start + size] for w, rows in queues.items() if start < len(rows)}
            for worker, batch in batches.items():
                signals = np.stack([site.signals[row] for site, row in batch])
                worker.send(Message("predict", arrays={"signals": signals}))
            for worker, batch in batches.items():
                with _blaming(worker):
                    reply = worker.receive(self._max_bytes)
                    answers = checks.check_scores(reply.arrays, len(batch), self._protocol)
                for (site, row), answer in zip(batch, answers, strict=True):
                    scores[site.name][row] = answer
        return scores


def federate(
    trial: Trial,
    hospitals: Mapping[str, Files],
    tests: Sequence[Site],
    max_rounds: int | None = None,
    watch: Watch | None = None,
) -> Run:
    """Train, and only then hand out the test signals. Their labels never leave this process."""
    earlier = len(trial.workers)
    try:
        federation = _Federation(trial, hospitals, max_rounds)
        for number in range(federation.rounds):
            updates = federation.play(number)
            if watch:
                watch(number, updates)
        local_scores = federation.predict_locally(tests)
        scores = federation.predict_globally(tests)
    finally:
        for worker in trial.workers[earlier:]:
            worker.stop()
    return Run(federation.rounds, federation.shared, federation.traffic, scores, scores | local_scores)


def total_traffic(run: Run) -> dict[str, Any]:
    totals = {way: sum(site[way] for site in run.traffic.values()) for way in ("up", "down")}
    return {**totals, "by_site": run.traffic}
