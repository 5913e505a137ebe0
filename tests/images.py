"""Search every layer of an image for what the agent must not get."""

import functools
import hashlib
import json
import subprocess
import tarfile
import tempfile

import numpy as np

from ecg_edgebench.judging import data
from ecg_edgebench.task import sources

SNIPPET_BYTES = 256


def _layer_files(stream):
    """Name, SHA-256 and content. The system's own files are hashed, but not kept to be searched."""
    with tarfile.open(fileobj=stream) as layer:
        for member in filter(tarfile.TarInfo.isreg, layer):
            name, content = member.name.removeprefix("./"), layer.extractfile(member).read()
            system = name.startswith(("usr/", "var/lib/", "var/cache/"))
            yield name, hashlib.sha256(content).hexdigest(), None if system else content


def image_files(tags):
    """For each image, every file of every layer, also one that a later layer deletes.

    They are saved together, so that the base, which takes most of the time, is read once.
    """
    with tempfile.TemporaryFile() as saved:
        subprocess.run(["docker", "save", *tags], stdout=saved, check=True)
        saved.seek(0)
        with tarfile.open(fileobj=saved) as outer:
            read = functools.cache(lambda layer: list(_layer_files(outer.extractfile(layer))))
            return {
                tag: [file for layer in image["Layers"] for file in read(layer)]
                for image in json.load(outer.extractfile("manifest.json"))
                for tag in image["RepoTags"]
            }


def _snippets(folder):
    """From each array, the most varied of a few stretches: a run of equal labels would match anything."""
    for file in folder.glob("*.npy"):
        content = np.load(file).tobytes()
        starts = range(0, max(1, len(content) - SNIPPET_BYTES), max(SNIPPET_BYTES, len(content) // 16))
        best = max((content[at : at + SNIPPET_BYTES] for at in starts), key=lambda s: len(s) - s.count(0))
        if len(best) - best.count(0) > 12:
            yield f"array {file.stem}", best


def final_material(files, task):
    """Whatever an image holds of the parts, or of the code, that only `final` uses."""
    final, official = task.cohort("final"), task.cohort("official").parts.values()
    folders, needles = data.prepare(task, final), {}
    for part in (part for part in final.parts.values() if part not in official):
        needles |= dict(_snippets(folders[part.name])) | {f"the pin of {part.name}": part.pin.sha256.encode()}
        for source in set(part.sources) - {source for known in official for source in known.sources}:
            needles[f"the name of {source}"] = task.sources[source].path.encode()
    needles |= {
        name: path.read_bytes() for name, path in sources.code(task, "audit").items() if "audit/" in name
    }
    assert any(name.endswith("task.json") for name, _, _ in files), "the task's own layer was not read"
    held = [(name, content) for name, _, content in files if content]
    return [
        f"{name} holds {what}"
        for name, content in held
        for what, needle in needles.items()
        if needle in content
    ]


def hidden_material(files, task, cohort_name="official"):
    cohort = task.cohort(cohort_name)
    hidden, folders = cohort.parts["hidden"], data.prepare(task, cohort)
    digests = {file.sha256: name for name, file in (hidden.pin.files if hidden.pin else {}).items()}
    for file in folders[hidden.name].glob("*.npy"):
        digests[hashlib.sha256(file.read_bytes()).hexdigest()] = file.name
    needles = dict(_snippets(folders[hidden.name]))
    assert needles
    needles |= {name: name.encode() for name in digests.values() if "/" in name}
    for name, path in sources.private_sources(task).items():
        if name.endswith(".py") and path.stat().st_size > 200:
            needles[f"source of {name}"] = path.read_bytes().strip()
    assert any(name.endswith("task.json") for name, _, _ in files), "the task's own layer was not read"
    found = [f"{name} is {digests[digest]}" for name, digest, _ in files if digest in digests]
    for name, _, content in files:
        if content is not None:
            found += [f"{name} holds {what}" for what, needle in needles.items() if needle in content]
            found += [f"{name} is raw data"] * name.endswith((".atr", ".dat", ".hea", ".mat", ".csv"))
    return found
