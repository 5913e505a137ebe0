"""Mistakes in task.yaml, and `new`."""

import json
import resource

import jsonschema
import pytest
import yaml

from ecg_edgebench.delivery.sforge1 import heredoc, read_heredoc
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.task import bundles
from ecg_edgebench.task.scaffold import create_task
from support import cli, load, replace_in


@pytest.fixture
def task(tmp_path):
    return create_task(tmp_path / "task_repo", "mine")


def loaded(task):
    return load("mine", task.parents[1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("limits:", "limit:", "limit: unknown key. Did you mean 'limits'"),
        ("seconds: 600", "seconds: ten", "limits.seconds: 'ten' is not allowed. .* integer. Wall-clock"),
        ("seconds: 600", "seconds: 600\n  seconds: 60", r"line \d+: the key 'seconds' stands twice"),
        ("seconds: 600", "seconds: '600'", "limits.seconds: .* without quotes"),
        ("version: 0.1.0\n", "", "version: missing. Add it. Three numbers"),
        ("format: 1", "format: 2", "format: .* needs a newer"),
        ('id: "mine"', "id: yours", "id: 'yours' is not the folder's name"),
        ("kits: [beats]", "kits: [beat]", "kits: 'beat' is not defined. Did you mean 'beats'"),
        ("hidden: hidden,", "hidden: hiden,", "cohorts.official.hidden: 'hiden' is not defined"),
        ("  smoke: {", "  smoky: {", "cohorts.smoke: missing"),
        ("[p01, p02,", "[p01, p01,", "parts.train.records: 'p01' stands twice"),
        ("[p01, p02,", "[../p01, p02,", "parts.train.records.0"),
        ("  seconds", "\tseconds", r"line \d+: not valid YAML"),
        ("fs: 360", "fs: !!python/object:os.system x", r"line \d+: not valid YAML"),
        ("fs: 360", "fs: &a [*a]", "expands past the limit"),
        ("fs: 360", "fs: " + "[" * 5000, "nested deeper"),
        ("metric: f1_macro", "metric: f1_marco", "score.metric: .* Did you mean 'f1_macro'"),
        ("metric: f1_macro", "metric: mae", "score.worst: missing"),
        ("metric: f1_macro", "metric: mae, worst: 9, direction: maximize", "mae has the direction minimize"),
        ("metric: f1_macro", "metric: mae, worst: 1, best: 2", "no way to minimize"),
        ("metric: f1_macro", "metric: 'judge.own:kappa'", "score.direction: missing"),
        ("least_gain: 1", "least_gain: 0", "score.least_gain: 0 is not allowed"),
        ("least_gain: 1", "least_gains: 1", "score.least_gains: unknown key. Did you mean 'least_gain'"),
        (
            "hidden: hidden,",
            "hidden: hidden, limit: {},",
            "official.limit: unknown key. Did you mean 'limits'",
        ),
        ("fs: 360", "fs: !!binary aGk=", "protocol.fs"),
    ],
    ids=range(25),
)
def test_mistakes_get_the_file_key_and_fix(task, old, new, message):
    replace_in(task / "task.yaml", old, new)
    with pytest.raises(CannotDo, match=rf"task\.yaml\b.*{message}"):
        loaded(task)


def test_text_that_looks_the_same_means_the_same(task):
    replace_in(task / "task.yaml", "name: Beat classification", "name:\xa0Cafe\u0301\xa0beats")
    replace_in(task / "task.yaml", '"mine"', "MINE")
    assert (loaded(task).id, loaded(task).name) == ("mine", "Caf\xe9 beats")


def test_record_names_are_never_read_as_other_numbers(task):
    replace_in(task / "task.yaml", "[p01, p02, p03,", "[04015, 100, 1_0,")
    assert [record["name"] for record in loaded(task).parts["train"].records[:3]] == ["04015", "100", "1_0"]


@pytest.mark.parametrize(
    "table",
    [
        "name,subject\nx,1\ny,\n",
        "\ufeffName; Subject\r\n\r\nx; 1\r\ny;\r\n;\r\n",
        'subject\tname\n"1"\tx\n\ty',
    ],
)
def test_records_may_come_from_a_table_as_spreadsheets_save_it(task, table):
    (task / "records.csv").write_bytes(table.encode())
    replace_in(task / "task.yaml", "[a1, a2, a3, a4, a5, a6]", "records.csv")
    assert loaded(task).parts["smoke_train"].records == [
        {"name": "x", "subject": "1"},
        {"name": "y", "subject": "y"},
    ]


def test_a_mistake_in_the_instructions_names_the_file(task):
    replace_in(task / "TASK.md", "{{ description }}", "{{ descripton }}")
    with pytest.raises(CannotDo, match=r"TASK\.md: 'descripton' is undefined"):
        bundles.package(loaded(task))


def test_instructions_that_end_in_a_tag_ship(task):
    (task / "TASK.md").write_text("{% if name %}text{% endif %}")
    text = bundles.package(loaded(task)).work.files["TASK.md"]
    assert read_heredoc(heredoc("TASK.md", text)) == ("TASK.md", "text\n")


def test_sealed_serves_as_final_and_neither_goes_into_an_image(task):
    with pytest.raises(CannotDo, match="goes into no image"):
        bundles.package(loaded(task), "final")
    replace_in(task / "task.yaml", "  final:  #", "  other:  #")
    assert loaded(task).cohort("final").name == "sealed"


def test_an_alias_bomb_is_refused_under_a_memory_cap(task):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}' if n else 'x'] * 10)}]" for n in range(12)]
    (task / "task.yaml").write_text("\n".join(levels))
    done = cli(
        "generate",
        cwd=task.parents[2],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (256 << 20,) * 2),
    )
    assert done.returncode == 2
    assert "expands past the limit" in done.stderr


def test_a_new_task_gives_editors_its_schema(task):
    assert (task / "task.yaml").read_text().startswith("# yaml-language-server: $schema=task.schema.json")
    schema = json.loads((task / "task.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(yaml.safe_load((task / "task.yaml").read_text()), schema)


@pytest.mark.parametrize("name", ["mine", "My Task", "../out", "a__b", "x\n"])
def test_new_refuses_a_taken_or_unusable_name(task, name):
    (task / "TASK.md").write_text("my work")
    assert cli("new", name, cwd=task.parents[2]).returncode == 2
    assert [path.name for path in task.parent.iterdir()] == ["mine"]
    assert (task / "TASK.md").read_text() == "my work"
