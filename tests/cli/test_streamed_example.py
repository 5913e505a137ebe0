"""The example `rhythm_episodes`, as a model of a streamed and causal task."""

import shutil

from support import ROOT, judged, replace_in, write_model

EXAMPLES = ROOT / "examples"
# It searches its process and its pipes for later samples of the made-up record b1.
SEEKER = """
import fcntl, gc, os, stat, struct, sys, termios, time
import numpy as np

def fit(train, fs):
    return None

def arrays_in_reach():
    frame = sys._getframe()
    while frame := frame.f_back:
        for each in frame.f_locals.values():
            yield each
            if type(each).__name__ == "Message":
                yield from each.arrays.values()
    for each in gc.get_objects():
        yield from gc.get_referents(each)

def waiting_bytes():
    for number in range(64):
        try:
            mode = os.fstat(number).st_mode
            if stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode) and fcntl.fcntl(number, fcntl.F_GETFL) & 3 == 0:
                yield struct.unpack("i", fcntl.ioctl(number, termios.FIONREAD, bytes(4)))[0]
        except OSError:
            pass

class Monitor:
    def __init__(self, model, fs):
        self.steps = 0

    def step(self, block):
        self.steps += 1
        if self.steps != 2:
            return False
        time.sleep(0.2)  # for anything that was sent ahead to arrive
        held = [each for each in arrays_in_reach() if isinstance(each, np.ndarray) and each.dtype == float]
        held += [each.base for each in held if isinstance(each.base, np.ndarray)]
        future = np.random.default_rng(list(b"b1")).normal(size=30 * 720)[2 * 720 :]
        assert not any(np.isin(each, future).any() for each in held), "saw ahead"
        assert not any(waiting_bytes()), "saw ahead"
        return False
"""


def test_it_has_at_most_60_lines_of_python_beside_its_solutions():
    files = [
        file
        for file in (EXAMPLES / "task_repo/tasks/rhythm_episodes").rglob("*.py")
        if file.parent.name not in ("starter", "reference", "solutions")
    ]
    assert 30 < sum(len(file.read_text().splitlines()) for file in files) <= 60


def test_no_solution_can_see_ahead_and_one_would_if_the_evaluator_sent_more(tmp_path):
    seeker = write_model(tmp_path / "seeker", SEEKER)
    assert judged(seeker, task="rhythm_episodes", cwd=EXAMPLES)["valid"]
    folder = shutil.copytree(
        EXAMPLES / "task_repo/tasks/rhythm_episodes", tmp_path / "task_repo/tasks/rhythm_episodes"
    )
    replace_in(
        folder / "public/evaluator.py",
        '{"block": block}',
        '{"block": block, "all": hidden.load(f"{record}.signal")}',
    )
    leaking = judged(seeker, task="rhythm_episodes", cwd=tmp_path)
    assert not leaking["valid"] and "saw ahead" in leaking["summary"]
