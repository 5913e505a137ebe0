"""`new`: a copy of a template under the task's own name."""

import re
from pathlib import Path

from ecg_edgebench.errors import CannotDo
from ecg_edgebench.files import Json, new_folder, read_text, to_json, write_tree
from ecg_edgebench.paths import Repo
from ecg_edgebench.task.free_keys import holding, kit_model
from ecg_edgebench.task.sources import source_files
from ecg_edgebench.task.spec import ID_PATTERN, TaskKeys

TEMPLATE_ID = "template"
TEMPLATES = {"beats": "template", "recordings": "template_recordings", "custom": "template_custom"}


def editor_schema(kit: str) -> Json:
    """With the kit's keys of `protocol`, beside which an author may have others."""
    schema = TaskKeys.model_json_schema()
    if not (model := kit_model(kit, "Protocol")):
        return schema
    own = holding(model).model_json_schema()["$defs"]
    protocol = schema["properties"]["protocol"] | own.pop("Protocol") | {"additionalProperties": True}
    return schema | {
        "properties": schema["properties"] | {"protocol": protocol},
        "$defs": schema["$defs"] | own,
    }


def create_task(repo: Path, task_id: str, kind: str = "beats") -> Path:
    if len(task_id) > 64 or not re.fullmatch(ID_PATTERN, task_id):
        raise CannotDo(
            f"{task_id!r} cannot name a task, since it becomes part of image names. Use lower-case words "
            "and digits joined by single underscores, 64 characters at most, such as my_task."
        )
    template, target = Repo(repo).shared(TEMPLATES[kind]), repo / "tasks" / task_id
    files = {path.relative_to(template).as_posix(): read_text(path) for path in source_files(template)}
    files["task.yaml"] = files["task.yaml"].replace(f"id: {TEMPLATE_ID}\n", f'id: "{task_id}"\n')
    with new_folder(target) as folder:
        write_tree(folder, files | {"task.schema.json": to_json(editor_schema(kind))})
    return target
