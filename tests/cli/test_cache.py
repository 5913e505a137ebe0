"""What the cache keeps, and the command that shows and clears it."""

import fcntl
import json
import os

import pytest

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import write_tree
from ecg_edgebench.judging import data, inventory
from ecg_edgebench.judging.part_folders import part_folder
from ecg_edgebench.task.sources import all_code
from support import cli, load

HEX = "0123456789abcdef"
FOREIGN = {
    "notes.txt": "mine",
    f"other/model-{HEX}/manifest.json": '{"format": 1}',
    "other/.downloads/file": "mine",
    ".results/other/summary.json": "{}",
    "mine/notes.txt": "mine",
}


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def append(file, text):
    file.write_text(file.read_text() + text)


def test_an_unpinned_part_follows_its_builders_code_and_not_the_evaluators(new_task, own_cache):
    def folder():
        task = load("mine", new_task.repo.root)
        return part_folder(task, task.cohort("smoke").parts["hidden"], all_code(task), own_cache)

    first = folder()
    append(new_task.folder / "judge/evaluator.py", "EDITED = True\n")
    assert folder() == first
    append(new_task.folder / "public/data.py", "EDITED = True\n")
    assert folder() != first


def test_each_kind_is_cleared_alone_and_nothing_foreign_ever(new_task, own_cache, tmp_path):
    def run(*options):
        found = json.loads(cli("cache", "--json", *options, cwd=tmp_path).stdout)
        assert found["bytes"] == sum(entry["bytes"] for entry in found["entries"])
        return {entry["kind"] for entry in found["entries"]}, {entry["kind"] for entry in found["cleared"]}

    old = list(data.prepare(new_task, new_task.cohort("smoke")).values())
    append(new_task.folder / "public/data.py", "EDITED = True\n")
    new_task = load("mine", new_task.repo.root)
    new = list(data.prepare(new_task, new_task.cohort("smoke")).values())
    foreign = FOREIGN | {f"mine/{old[0].name}/plot.png": "mine"}
    write_tree(own_cache, foreign | {f".results/mine/{HEX * 4}.json": "{}", "mine/.downloads/a/1/x": "raw"})
    linked = new[0].rename(tmp_path / new[0].name)
    new[0].symlink_to(linked)
    sizes = {entry.path: entry.bytes for entry in inventory.take(new_task.repo).entries}
    assert sizes[str(new[1])] == sum(file.stat().st_size for file in new[1].iterdir())
    assert "stale" in cli("cache", cwd=tmp_path).stdout
    assert run("--clear", "stale") == ({"part", "downloads", "results"}, {"stale"})
    assert not old[1].exists() and new[1].exists()
    assert run("--clear", "results") == ({"part", "downloads"}, {"results"})
    assert run("--clear", "all") == (set(), {"part", "downloads"})
    left = {os.path.join(top, name) for top, _, names in os.walk(own_cache) for name in names}
    assert left == {str(own_cache / name) for name in foreign} and (linked / "manifest.json").exists()


def test_nothing_is_cleared_under_a_build(new_task, own_cache):
    write_tree(own_cache, {"mine/.downloads/.needed-by/train": "a/1"})
    lock = os.open(own_cache / "mine", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with pytest.raises(CannotDo, match="being prepared"):
        inventory.take(new_task.repo, "all")
    os.close(lock)
    assert len(inventory.take(new_task.repo, "all").cleared) == 1


def test_looking_makes_no_cache(new_task, own_cache):
    assert inventory.take(new_task.repo, "all").entries == [] and not own_cache.exists()
