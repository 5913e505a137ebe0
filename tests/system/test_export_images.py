"""Build the exports' Dockerfiles and run their judges, by hand and under Harbor."""

import contextlib
import functools
import json
import os
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

import docker.errors
import pytest
import tomli_w
import yaml

from ecg_edgebench.containers import engine
from ecg_edgebench.delivery.dockerfiles import PARENT_ARGUMENT
from ecg_edgebench.judging.submissions import solution_files
from ecg_edgebench.validation.baseline import TOLERANCE
from images import hidden_material, image_files
from support import FED, MITBIH, SHIPPED, cli, judged, load

pytestmark = pytest.mark.thorough

HARBOR_VARIABLE = "ECG_EDGEBENCH_HARBOR"
each_target = pytest.mark.parametrize("target", ["sforge2", "harbor"])
each_task = pytest.mark.parametrize("task", SHIPPED)


def export(target, task, cohort, out):
    done = cli("export", target, task, "--cohort", cohort, "--out", out)
    assert done.returncode == 0, done.stderr
    return out / ("tasks" if target == "sforge2" else "") / task


@functools.cache
def score_without_docker(task, submission, cohort):
    return judged(submission, task=task, cohort=cohort)["score"]


@dataclass(frozen=True)
class Built:
    agent: str
    judge: str
    cwd: str
    command: str
    result: str


@pytest.fixture(scope="module")
def build(docker_client, mirror, base_image, tmp_path_factory):
    """An export's images for `official`. Their parent has every library, so pip finds nothing to do."""
    made, prefix = [], f"ecg-export-test-{os.getpid()}"

    def image(context, dockerfile="Dockerfile", **arguments):
        tag = f"{prefix}:{len(made)}"
        docker_client.images.build(
            path=str(context), dockerfile=dockerfile, buildargs=arguments, tag=tag, forcerm=True
        )
        made.append(tag)
        return tag

    @functools.cache
    def both(target, task):
        folder, parent = (
            export(target, task, "official", tmp_path_factory.mktemp(target)),
            {PARENT_ARGUMENT: base_image},
        )
        settings = tomllib.loads((folder / "task.toml").read_text())
        if target == "harbor":
            images = (image(folder / role, **parent) for role in ("environment", "tests"))
            cwd = os.path.dirname(settings["artifacts"][0])
            # Harbor makes this folder, open to all, before it runs the script.
            command = "install -d -m 777 /logs/verifier && /tests/test.sh"
            return Built(*images, cwd, command, "/logs/verifier/reward.json")
        shared = image(folder.parents[1] / "bases" / settings["environment"]["base"], **parent)
        images = (image(folder, f"{role}/Dockerfile", BASE_IMAGE=shared) for role in ("environment", "judge"))
        return Built(
            *images, settings["environment"]["cwd"], settings["judge"]["cmd"], "/opt/sforge/result.json"
        )

    yield both
    for tag in reversed(made):
        # Another test process may have built on the same cached layers.
        with contextlib.suppress(docker.errors.APIError):
            docker_client.images.remove(tag)


def grade(client, built, files):
    """Score and validity, from a fresh container with default rights and no network."""
    with engine.idle(client, built.judge, network_mode="none") as container:
        engine.put_files(container, {f"{built.cwd}/solution/{name}": text for name, text in files.items()})
        output = engine.execute(container, ["bash", "-c", built.command], workdir=built.cwd)[1]
        status, text = engine.execute(container, ["cat", built.result])
    assert status == 0, output
    result = json.loads(text)
    return result["score"] if "score" in result else 100 * result["reward"], bool(result["valid"])


@pytest.mark.docker
@each_target
@each_task
def test_the_starter_scores_as_it_does_in_judge(docker_client, build, target, task):
    starter = solution_files(load(task), "starter")
    score, valid = grade(docker_client, build(target, task), starter)
    expected = score_without_docker(task, "starter", "official")
    if target == "harbor":
        expected = load(task).scale.rescaled(expected)
    print(f"{task}: {score:.4f} through {target}, {expected:.4f} through judge")
    assert valid and score > 0 and abs(score - expected) <= TOLERANCE


@pytest.fixture(scope="module")
def agent_files(build):
    return image_files([build(target, task).agent for target in ("sforge2", "harbor") for task in SHIPPED])


@pytest.mark.docker
@each_target
@each_task
def test_the_agents_image_holds_nothing_hidden(agent_files, build, target, task):
    assert hidden_material(agent_files[build(target, task).agent], load(task)) == []


@pytest.mark.docker
@each_target
def test_the_judges_image_is_closed_and_holds_no_solution(docker_client, build, target):
    built = build(target, MITBIH)
    assert grade(docker_client, built, {}) == (0, False)
    closed = ["/judge", built.cwd, "/logs" if target == "harbor" else "/opt/sforge"]
    with engine.idle(docker_client, built.judge, network_mode="none") as container:
        assert engine.execute(container, ["find", built.cwd, "/tmp", "-type", "f"]) == (0, "")
        engine.execute(container, ["bash", "-c", built.command])
        assert engine.execute(container, ["stat", "-c", "%a %U", *closed]) == (0, "700 root\n" * 3)


@pytest.mark.docker
@each_target
def test_the_agent_can_edit_and_score_in_its_image(docker_client, build, target):
    built, user = build(target, MITBIH), "agent" if target == "harbor" else "root"
    with engine.idle(docker_client, built.agent, network_mode="none") as container:
        work = "touch notes.txt && echo >> solution/model.py && python score.py --check"
        status, output = engine.execute(container, ["bash", "-c", work], user=user)
    assert status == 0 and "3 of 3 gates passed" in output, output


@pytest.fixture(scope="module")
def harbor(tmp_path_factory):
    """Runs a program of Harbor's environment, with a home of its own and no telemetry."""
    if not os.environ.get(HARBOR_VARIABLE):
        pytest.skip(f"needs Harbor: run `.ci/install-harbor DIR` and set {HARBOR_VARIABLE}=DIR")
    folder, home = Path(os.environ[HARBOR_VARIABLE]).resolve(), tmp_path_factory.mktemp("home")
    environment = os.environ | {
        "HOME": str(home),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or a library of Harbor's downloads its price list
        "DOCKER_CONFIG": str(folder / "docker"),
        "DOCKER_BUILDKIT": "0",  # needs no buildx, and shares the layers that the other tests built
    }

    def run(program, *arguments):
        command = [folder / "venv/bin" / program, *arguments]
        return subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True, check=False)

    return run


_LOAD = """
import sys
from harbor.models.task.task import Task
task = Task(sys.argv[1])
assert Task.is_valid_dir(sys.argv[1])
verifier = task.config.verifier
print(task.name, verifier.environment_mode.value)
print(task.config.environment.network_mode.value, verifier.environment.network_mode.value)
"""


@each_task
def test_harbor_loads_and_lints_the_export(harbor, tmp_path, task):
    folder = export("harbor", task, "smoke", tmp_path)
    loaded = harbor("python", "-c", _LOAD, folder)
    assert loaded.stdout.split() == [f"ecg-edgebench/{task}", "separate", "no-network", "no-network"], loaded

    def broken_rules():
        return [
            found["rule"]
            for found in json.loads(harbor("harbor", "lint", "--select=ALL", "--json", folder).stdout)
        ]

    assert broken_rules() == []
    with (folder / "task.toml").open("a") as file:
        file.write("misspelt = 1\n")
    assert broken_rules() == ["unknown-config-field"]


def _for_local_images(folder, parent):
    """Harbor's no-network mode needs images from a registry, so Docker's own `none` stands in for it."""
    settings = tomllib.loads((folder / "task.toml").read_text())
    for environment in (settings["environment"], settings["verifier"]["environment"]):
        environment["network_mode"] = "public"
    (folder / "task.toml").write_text(tomli_w.dumps(settings))
    main = {"network_mode": "none", "build": {"args": {PARENT_ARGUMENT: parent}}}
    for role in ("environment", "tests"):
        (folder / role / "docker-compose.yaml").write_text(yaml.safe_dump({"services": {"main": main}}))


@pytest.mark.docker
@pytest.mark.parametrize(("task", "agent"), [(FED, "oracle"), (MITBIH, "nop")])
def test_harbors_agents_get_the_scores_of_judge(harbor, build, base_image, tmp_path, task, agent):
    cohort = "official"
    build("harbor", task)  # keeps the cached layers, which Harbor would remove after each run
    solution = "reference" if agent == "oracle" else "starter"
    folder = export("harbor", task, cohort, tmp_path / "dataset")
    _for_local_images(folder, base_image)
    done = harbor("harbor", "run", "--path", folder, "--agent", agent, "--jobs-dir", tmp_path / "jobs")
    assert done.returncode == 0, done.stderr
    (file,) = (tmp_path / "jobs").glob("*/*/result.json")
    trial = json.loads(file.read_text())
    assert not trial["exception_info"], trial["exception_info"]["exception_message"]
    rewards, expected = trial["verifier_result"]["rewards"], score_without_docker(task, solution, cohort)
    print(f"{task}: {agent} gets {rewards}; {solution} scores {expected} through judge")
    assert rewards["valid"] == 1 and abs(100 * rewards["reward"] - expected) <= TOLERANCE
    out = tmp_path / "board"
    ranked = cli("leaderboard", tmp_path / "jobs", "--no-docker", "--json", "--out", out)
    [row] = json.loads(ranked.stdout)["tasks"][task]["runs"]
    again = json.loads(cli(*row["command"].split()[1:], "--json", cwd=out).stdout)
    print(f"{task}: ranked with {row['final']}; its archive gives {again['score']}")
    assert (row["agent"], row["counted"], row["flags"], row["settings"]["harness"]) == (
        agent,
        True,
        [],
        "Harbor",
    )
    assert abs(row["feedback"] - expected) <= TOLERANCE
    assert row["final"] == again["score"] == score_without_docker(task, solution, "final")
