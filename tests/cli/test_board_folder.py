"""A board's folder is safe to upload, and costs its user no file."""

import gzip
import io
import json
import os
import random
import shutil
import string
import tarfile
import zipfile

import pytest

from board_support import a_run, costing, entry, leaderboard, with_gateway
from ecg_edgebench.analysis import keys
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.submissions import pack
from ecg_edgebench.report import folder, publication
from ecg_edgebench.report.run_page import MAX_TRANSCRIPT
from support import MITBIH, ROOT, write_run

HEX = "9f2c41d07be85a6c3d19e4f7a0b5c862"
PLAIN = "correct-horse-battery"
MODEL = b'{"final": 50}'
CODEX = "OpenAI Codex v0.130.0\n--------\nmodel: m\n--------\nuser\nGo.\n"


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    """They take most of the time, and hold nothing of a run's files."""
    monkeypatch.setattr(publication, "_figures", lambda ranked: ())
    monkeypatch.setattr("ecg_edgebench.report.curves._draw", lambda axes, chart: None)
    monkeypatch.setattr("ecg_edgebench.report.curves.as_inline", lambda axes: "")


def contents(out):
    return {str(file.relative_to(out)): file.read_bytes() for file in out.rglob("*") if file.is_file()}


def everything_in(out):
    found = b""
    for name, content in contents(out).items():
        found += name.encode() + (gzip.decompress(content) if name.endswith(".gz") else content)
    return found


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("env", text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("key", "left"),
    [
        ("sk-ant-api03-madeup-for-this-test", "{}"),
        (HEX, "{}"),
        ("3f6d1c52-8a47-4be0-9c31-d27e5a90b8f4", "{}"),
        (PLAIN, "ANTHROPIC_AUTH_TOKEN={}"),
        (PLAIN, "{{'OPENAI_API_KEY': '{}'}}"),
        (PLAIN, "curl -H 'Authorization: Bearer {}'"),
        (PLAIN, "https://me:{}@proxy.test/v1"),
        (PLAIN, "https://proxy.test/v1?key={}"),
        ("known-only-here", "{}"),
    ],
)
def test_a_key_is_in_nothing_that_is_written_whether_or_not_this_machine_knows_it(
    tmp_path, monkeypatch, key, left
):
    monkeypatch.setenv("SECOND_KEY", "known-only-here")
    files = {"model.py": MODEL, ".env": f"{left.format(key)}\n".encode(), f"{key}.md": b"\0" + key.encode()}
    run = write_run(tmp_path / "logs/a", MITBIH, [(pack(files), 40, 1)], agent="codex")
    (run / MITBIH / "agent_output.txt").write_text(
        f"{CODEX}exec\necho $KEY in /w\n{key}\nERROR: unexpected status 401: {left.format(key)}\ncodex\nOn.\n"
    )
    [row] = leaderboard(run, out=tmp_path / "board").tasks[MITBIH].runs
    written = everything_in(tmp_path / "board")
    assert key.encode() not in written and b"echo $KEY" in written and MODEL in written
    assert b"may be a key is masked in" in (tmp_path / "board" / row.page).read_bytes()


@pytest.mark.parametrize("packed", [gzip.compress(f"x {HEX}".encode()), zipped(HEX), b"\x1f\x8b cut"])
def test_a_compressed_file_that_may_hold_a_key_is_withheld(tmp_path, packed):
    files = {"model.py": MODEL, "saved": packed, "weights.npz": zipped("0.5")}
    leaderboard(write_run(tmp_path / "a", MITBIH, [(pack(files), 40, 1)]), out=tmp_path / "board")
    with tarfile.open(next((tmp_path / "board/entries").iterdir())) as archive:
        published = {
            each.name.removeprefix("solution/"): archive.extractfile(each).read() for each in archive
        }
    assert published == files | {"saved": keys.MASK}


def test_random_keys_are_found_and_our_own_solutions_hold_nothing_like_one():
    draw = random.Random(0)
    for letters in (string.hexdigits[:16], string.ascii_letters + string.digits):
        made = ["".join(draw.choices(letters, k=32)) for _ in range(300)]
        assert [key for key in made if key in keys.masked(f"Here: {key}.")] == []
    for source in (ROOT / "task_repo/tasks").glob("*/[rs][eto]*/*.py"):
        assert keys.found_in(source.read_bytes(), guessing=True) == set(), source


def test_an_agent_behind_our_gateway_never_had_the_key_so_its_digests_stay(tmp_path):
    run = with_gateway(write_run(tmp_path / "a", MITBIH, [(entry(50, digest=HEX), 40, 1)]))
    leaderboard(run, out=tmp_path / "board")
    assert everything_in(tmp_path / "board").count(HEX.encode()) == 2


def test_what_a_judge_says_of_hidden_records_is_not_published(tmp_path):
    for name in ("invalid", "fault"):
        a_run(tmp_path / "logs", name, name)
    leaderboard(tmp_path / "logs", out=tmp_path / "board")
    assert b"HIDDEN" not in (written := everything_in(tmp_path / "board")) and b"It failed." in written


def test_a_runs_page_has_its_requests_its_rivals_and_the_two_ends_of_a_long_transcript(tmp_path):
    a_run(tmp_path / "logs", "b", 60, model="rival")
    limited = {"ts": 60, "status": 429, "fault": "rate_limit", "lost_s": 30, "message": "Slow down."}
    requests = [costing(1.5), limited, {"ts": 99, "refused": "the tool web_search", "status": 400}]
    run = with_gateway(a_run(tmp_path / "logs", "a", 50), requests, command="ecg-edgebench run x")
    middle = "exec\nls in /w\n succeeded in 1ms:\nsome file\n" * 60_000
    (run / MITBIH / "agent_output.txt").write_text(f"{CODEX}codex\nFIRST\n{middle}codex\nLAST\n")
    ranked = leaderboard(tmp_path / "logs", out=tmp_path / "board")
    page = (tmp_path / "board" / ranked.tasks[MITBIH].runs[1].page).read_text()
    expected = (
        "HTTP 429: Slow down.",
        "web_search",
        "1.50",
        "rival",
        "by class",
        "[assistant]\nFIRST",
        "LAST",
    )
    assert [text for text in (*expected, "middle is left out") if text not in page] == []
    assert len(page) < MAX_TRANSCRIPT + 30_000
    for name in ("index.html", "leaderboard.md"):
        assert all(text in (tmp_path / "board" / name).read_text() for text in ("scripted 0.130.0", "run x"))


@pytest.mark.parametrize("name", ["index.html", "runs.csv", "leaderboard.json"])
@pytest.mark.parametrize("after_a_board", [False, True])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name, after_a_board):
    run, out = a_run(tmp_path / "logs", "a", 50), tmp_path / "board"
    out.mkdir()
    if after_a_board:
        leaderboard(run, out=out)
    (out / name).write_text("My own.")
    before = contents(out)
    with pytest.raises(CannotDo, match=f"{name} is in the board's way"):
        leaderboard(run, out=out)
    assert contents(out) == before


def test_an_earlier_board_stays_whole_until_the_new_one_is_and_then_goes(tmp_path):
    out = tmp_path / "board"
    leaderboard(a_run(tmp_path / "logs", "a", 50), out=out)
    (out / "entries/notes.txt").write_text("My own.")
    before = contents(out)

    def failing():
        yield "index.html", b"new"
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        folder.write_board(out, failing())
    assert contents(out) == before
    [row] = leaderboard(a_run(tmp_path / "logs", "b", 60), out=out).tasks[MITBIH].runs
    kept = {name for name in contents(out) if "/" in name}
    assert kept == {"entries/notes.txt", f"entries/{row.entry_sha256}.tar.gz", row.page}


def test_a_board_from_before_the_ledger_is_replaced_but_not_a_page_that_was_put_there_later(tmp_path):
    run, out = a_run(tmp_path / "logs", "a", 50), tmp_path / "board"
    (out / "entries").mkdir(parents=True)
    shutil.copy(ROOT / "tests/released/b88b961/output/leaderboard.json", out)
    for name in ("index.html", "runs.csv", "own_keys-final.svg", f"entries/{'0' * 64}.tar.gz"):
        (out / name).write_text("Of the earlier board.")
    later = shutil.copytree(out, tmp_path / "later") / "index.html"
    os.utime(later, (0, later.stat().st_mtime + 3600))
    with pytest.raises(CannotDo, match="in the board's way"):
        leaderboard(run, out=later.parent)
    leaderboard(run, out=out)
    assert b"earlier board" not in everything_in(out) and json.loads((out / "leaderboard.json").read_text())
