"""No key of task.yaml is ignored in silence, and an author's own keys stay allowed."""

import copy
import json
import random
import shutil
import string

import jsonschema
import pytest
import yaml

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.task import loading
from ecg_edgebench.task.safe_yaml import read_yaml
from ecg_edgebench.task.scaffold import create_task
from support import ROOT, load, replace_in

EXAMPLES = sorted(ROOT.glob("examples/task_repo/tasks/*"))


def paths_in(value, above=()):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, inner in members:
        if isinstance(value, dict):
            yield (*above, key)
        yield from paths_in(inner, (*above, key))


def misspelt(word, chance):
    at, letter = chance.randrange(len(word)), chance.choice(string.ascii_lowercase)
    slips = (
        word[:at] + word[at + 1 :],
        word[:at] + letter + word[at:],
        word[:at] + letter + word[at + 1 :],
        word[:at] + word[at : at + 2][::-1] + word[at + 2 :],
        word.capitalize(),
    )
    return chance.choice([slip for slip in slips if slip and slip != word])


@pytest.mark.sweep
@pytest.mark.parametrize(
    "origin", ["beats", "recordings", *EXAMPLES], ids=lambda each: getattr(each, "name", each)
)
def test_no_misspelt_key_is_ignored_in_silence(origin, tmp_path, monkeypatch):
    if isinstance(origin, str):
        folder = create_task(tmp_path, "mine", origin)
    else:
        folder = shutil.copytree(origin, tmp_path / "tasks" / origin.name)
    spec, chance, warnings = json.loads(json.dumps(read_yaml(folder / "task.yaml"))), random.Random(0), []
    monkeypatch.setattr(loading, "_warn_once", warnings.append)
    load(folder.name, tmp_path)
    assert warnings == []
    silent = []
    for *above, key in paths_in(spec):
        holder = changed = copy.deepcopy(spec)
        for step in above:
            holder = holder[step]
        while (wrong := misspelt(key, chance)) in holder:
            pass
        holder[wrong] = holder.pop(key)
        monkeypatch.setattr(loading, "read_yaml", lambda file, changed=changed: changed)
        warnings.clear()
        try:
            task = load(folder.name, tmp_path)
        except CannotDo:
            continue
        if not any(wrong in warning for warning in warnings):
            silent.append(key)
            assert wrong in {**task.cohorts, **task.protocol.get("classes", {})}, (above, wrong)
    # These two are names that the author chooses, and the new name takes effect.
    assert silent == (["Q", "shifted"] if origin == "beats" else [])


@pytest.fixture
def folder(tmp_path):
    return create_task(tmp_path, "mine", "recordings")


def add(folder, line):
    replace_in(folder / "task.yaml", "  kind: regression", f"  {line}\n  kind: regression")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (
            "table: {file: t.csv, patient: case}",
            "protocol.table.patient: unknown key. Use one of: file, name, subject",
        ),
        ("treshold: 0.9", "protocol.treshold: unknown key. Did you mean 'threshold'"),
        ("threshold: high", "protocol.threshold: 'high' is not allowed"),
        ("table_by_source: {a: {file: t.csv, nam: x}}", "Did you mean 'name'"),
        ("code_column: {name: scp_codes}", "Make protocol.kind binary or multi_label"),
        ("table: t.csv", "It must be a mapping of keys"),
    ],
)
def test_a_mistake_in_a_kits_keys_is_refused_with_the_right_ones(folder, line, said):
    add(folder, line)
    with pytest.raises(CannotDo, match=said):
        load("mine", folder.parents[1])


def test_an_authors_own_key_is_allowed_even_next_to_a_kits(folder, capsys):
    add(folder, "target: the age\n  sampling_rate: 500")
    replace_in(folder / "TASK.md", "The target", "{{ protocol.target }}")
    assert load("mine", folder.parents[1]).protocol["target"] == "the age"
    said = capsys.readouterr().err
    assert "protocol.sampling_rate: nothing reads this key" in said and "protocol.target" not in said


def test_the_editors_schema_knows_the_kits_keys(folder):
    schema, spec = (
        json.loads((folder / "task.schema.json").read_text()),
        yaml.safe_load((folder / "task.yaml").read_text()),
    )

    def with_keys(**keys):
        return spec | {"protocol": spec["protocol"] | keys}

    jsonschema.validate(with_keys(own=1, table={"file": "t.csv", "subject": "case"}), schema)
    for wrong in ({"table": {"file": "t.csv", "patient": "case"}}, {"kind": "ordinal"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(with_keys(**wrong), schema)


def test_a_login_in_a_sources_address_is_refused_and_not_shown(tmp_path):
    folder = shutil.copytree(EXAMPLES[0], tmp_path / "tasks" / EXAMPLES[0].name)
    replace_in(folder / "task.yaml", "https://physionet", "https://ann:hunter2@physionet")
    with pytest.raises(CannotDo, match="holds a login") as refused:
        load(folder.name, tmp_path)
    assert "hunter2" not in str(refused.value)
