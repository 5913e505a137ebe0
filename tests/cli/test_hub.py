"""`export hub`: the folder that may be published."""

import json

import yaml
from sforge.harness.benchmark import load_benchmark
from sforge.harness.task_spec import load_all_tasks

from ecg_edgebench.delivery.sforge1 import read_heredoc
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.loading import load_tasks
from support import MITBIH, ROOT, cli, copy_task, replace_in


def test_it_holds_the_tasks_and_a_card_but_nothing_of_the_final_patients_and_no_other_solution(tmp_path):
    out = tmp_path / "hub"
    assert cli("export", "hub", "--out", out).returncode == 0
    tasks, texts = (
        load_tasks(Repo(ROOT / "task_repo")),
        {file.name: file.read_text() for file in out.iterdir()},
    )
    assert [spec.task_id for spec in load_all_tasks(out, load_benchmark(out))] == [task.id for task in tasks]
    assert len(texts) == len(tasks) + 3 and yaml.safe_load(texts["README.md"].split("---")[1])["license"]
    assert all(
        word in texts["README.md"]
        for word in ("ODC-By-1.0", "Moody and Mark", "doi:10.13026/C2F305", "prohibited")
    )
    everything = "".join(texts.values()).lower()
    assert [
        word for word in ("svdb", "ludb", "lobachevsky", "arrhythmia database (green") if word in everything
    ] == []
    for task in tasks:
        document = json.loads(texts[f"{task.id}.json"])
        shipped = dict(
            filter(None, map(read_heredoc, document["work"]["setup_cmds"] + document["judge"]["setup_cmds"]))
        )
        others = [path for name, path in task.solutions.items() if name != "starter"]
        sources = {
            file.read_text() for path in others for file in (path, *path.glob("*.py")) if file.is_file()
        }
        assert sources and not sources & set(shipped.values())
        assert task.final.parts["hidden"].pin.sha256 not in everything


def test_a_task_that_names_its_final_database_is_not_exported(tmp_path):
    replace_in(copy_task(tmp_path) / "TASK.md", "## The science", "See svdb/1.0.0.\n\n## The science")
    done = cli("export", "hub", "--out", "hub", cwd=tmp_path)
    assert (
        done.returncode == 2 and "would name 'svdb/1.0.0'" in done.stderr and not (tmp_path / "hub").exists()
    )


def test_a_tasks_text_stays_text_on_the_card_and_other_exports_need_a_task(tmp_path):
    replace_in(copy_task(tmp_path) / "task.yaml", "name: MIT-BIH", "name: a <img src=x> | [b](c)")
    cli("export", "hub", MITBIH, "--out", "hub", cwd=tmp_path)
    assert r"## a \<img src=x\> \| \[b\](c)" in (tmp_path / "hub/README.md").read_text()
    assert "Missing argument 'TASK'" in cli("export", "harbor", "--out", "other", cwd=tmp_path).stderr
