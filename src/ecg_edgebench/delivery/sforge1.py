"""SForge 1.x: one self-contained JSON file for each task, with its files as heredocs."""

import posixpath
import re
import shlex

import yaml

from ecg_edgebench.delivery import resources
from ecg_edgebench.delivery.rescale import rescale_of
from ecg_edgebench.delivery.sforge1_files import JudgeKeys, TaskFile, Work
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import to_json
from ecg_edgebench.paths import JUDGE_HOME, Repo
from ecg_edgebench.task import benchmark
from ecg_edgebench.task.bundles import PREPARE, Bundle, Package
from ecg_edgebench.task.instructions import agent_prompt

SUBMIT_EXCLUDE = ["__pycache__", "*.pyc"]  # only to spare the upload: the judge drops all clutter itself
_HEREDOC = re.compile(r"cat > ([^\n]+) <<'(END_OF_FILE_*)'\n(.*)\2", re.DOTALL)


def heredoc(name: str, text: str) -> str:
    """`text` must be empty or end in a newline, as `read_text` makes it."""
    if "\0" in text:
        raise CannotDo(f"{name} holds NUL bytes, which no shell can pass on. Save it as UTF-8 text.")
    delimiter = "END_OF_FILE"
    while delimiter in text:
        delimiter += "_"
    return f"cat > {shlex.quote(name)} <<'{delimiter}'\n{text}{delimiter}"


def read_heredoc(command: str) -> tuple[str, str] | None:
    """The file that a command writes, if it is one of ours: it then does nothing else."""
    if "\0" in command or not (match := _HEREDOC.fullmatch(command)):
        return None
    try:
        (name,) = shlex.split(match[1])
    except ValueError:
        return None
    inside = not name.startswith("/") and ".." not in name.split("/")
    whole_lines = match[3].endswith("\n") or not match[3]
    return (name, match[3]) if inside and whole_lines and heredoc(name, match[3]) == command else None


def _install(bundle: Bundle) -> list[str]:
    folders = sorted({posixpath.dirname(name) for name in bundle.files} - {""})
    emptied = [each for each in folders[::-1] if not any(name.startswith(f"{each}/") for name in bundle.kept)]
    return [
        f"cd {bundle.home}",
        f"mkdir -p -- {shlex.join(folders)}",
        *(heredoc(name, text) for name, text in bundle.files.items()),
        f"python {' '.join(PREPARE)} data",
        *([f"rm -- {shlex.join(bundle.only_to_build)}"] if bundle.only_to_build else []),
        *([f"rm -r -- {shlex.join(emptied)}"] if emptied else []),
    ]


def _judge(package: Package, harness: str) -> JudgeKeys:
    scale = package.task.scale
    return JudgeKeys(
        setup_cmds=[
            # Empty, since SForge lays a submission over whatever is there.
            f"mkdir -p {package.task.cwd}/solution",
            f"install -d -m 700 {JUDGE_HOME}",
            *_install(package.judge),
            "rm -f /tmp/setup_judge.sh",
        ],
        eval_cmd=package.judge_command(harness),
        eval_timeout=package.timeout_seconds,
        parser="structured_json",
        score_direction=scale.direction,
        selection="valid_then_score",
        rescale=rescale_of(scale),
        cpu_limit=package.cpus,
        mem_limit=f"{package.judge_gib}g",
    )


def _text(package: Package, task_id: str, commands: list[str], prompt: str, harness: str) -> str:
    task = package.task
    work = Work(
        setup_cmds=[f"mkdir -p {task.cwd}", *commands],
        specs_dir=task.cwd,
        agent_query=prompt,
        cpu_limit=package.cpus,
        mem_limit=benchmark.WORK_MEMORY,
    )
    file = TaskFile(
        task_id=task_id,
        name=task.name,
        base_image=benchmark.BASE_NAME,
        platform=package.platform,
        cwd=task.cwd,
        submit_paths=["solution"],
        submit_exclude=SUBMIT_EXCLUDE,
        internet=False,
        work=work,
        judge=_judge(package, harness),
    )
    return to_json(file.model_dump())


def task_text(package: Package) -> str:
    prompt = agent_prompt(package.task, package.cohort)
    return _text(package, package.task.id, _install(package.work), prompt, "sforge1")


def judge_only_text(package: Package) -> str:
    """Its judge prints the result in full, so it has an id of its own, and no workspace."""
    return _text(package, f"{package.task.id}--{package.cohort.name}", [], "Not for agents.", "full")


def benchmark_text(repo: Repo, platform: benchmark.Platform) -> str:
    content = {
        "name": benchmark.BENCHMARK_NAME,
        "base_images": {benchmark.BASE_NAME: benchmark.sforge_spec(repo, platform)},
    }
    return "# Written by `ecg-edgebench generate`.\n" + yaml.safe_dump(content, sort_keys=False)


def experiment_text(packages: list[Package]) -> str:
    defaults = benchmark.RUN_SETTINGS | {
        "work_mem_limit": benchmark.WORK_MEMORY,
        "judge_mem_limit": f"{resources.JUDGE_GIB}g",
        "internet": False,
    }

    def departures(package: Package) -> dict[str, object]:
        """SForge lets this file override a task's own limits, so it must not give less than those."""
        own = {
            "work_cpu_limit": resources.cpus(package),
            "judge_cpu_limit": resources.cpus(package),
            "judge_mem_limit": resources.judge_memory(package),
            "max_submissions": package.task.max_submissions,
        }
        return {name: value for name, value in own.items() if value != defaults.get(name)}

    content = {"defaults": defaults, "tasks": {each.task.id: departures(each) for each in packages}}
    return (
        "# Written by `ecg-edgebench generate`: EdgeBench's own settings, for `sforge run --experiment`.\n"
        "# Probing the feedback score does not raise the final score, so submissions need no cap.\n"
    ) + yaml.safe_dump(content, sort_keys=False)
