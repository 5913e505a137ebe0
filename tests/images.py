"""Search every layer of an image for what the agent must not get."""

import hashlib
import io
import tarfile
import tempfile

import numpy as np

from ecg_edgebench import bundle, local

SNIPPET_BYTES = 256


def layer_files(client, image):
    """Each file of each layer, also one that a later layer deletes."""
    with tempfile.TemporaryFile() as saved:
        for chunk in client.api.get_image(image):
            saved.write(chunk)
        saved.seek(0)
        with tarfile.open(fileobj=saved) as outer:
            for blob in outer:
                stream = outer.extractfile(blob) if blob.isreg() else io.BytesIO()
                if tarfile.is_tarfile(stream):
                    with tarfile.open(fileobj=stream) as layer:
                        for member in filter(tarfile.TarInfo.isreg, layer):
                            yield member.name.removeprefix("./"), layer.extractfile(member).read()


def _snippets(folder):
    """From each array, the most varied of a few stretches: a run of equal labels would match anything."""
    for file in folder.glob("*.npy"):
        content = np.load(file).tobytes()
        starts = range(0, max(1, len(content) - SNIPPET_BYTES), max(SNIPPET_BYTES, len(content) // 16))
        best = max((content[at : at + SNIPPET_BYTES] for at in starts), key=lambda s: len(s) - s.count(0))
        if len(best) - best.count(0) > 12:
            yield f"array {file.stem}", best


def hidden_material(client, image, task, cohort_name):
    cohort = task.cohort(cohort_name)
    hidden, folders = cohort.parts["hidden"], local.prepare(task, cohort)
    digests = {file["sha256"]: name for name, file in (hidden.pin or {"files": {}})["files"].items()}
    for file in folders[hidden.name].glob("*.npy"):
        digests[hashlib.sha256(file.read_bytes()).hexdigest()] = file.name
    needles = dict(_snippets(folders[hidden.name]))
    assert needles
    needles |= {name: name.encode() for name in digests.values() if "/" in name}
    for name, path in bundle.private_sources(task).items():
        if name.endswith(".py") and path.stat().st_size > 200:
            needles[f"source of {name}"] = path.read_bytes().strip()
    found, names = [], []
    for name, content in layer_files(client, image):
        names.append(name)
        if what := digests.get(hashlib.sha256(content).hexdigest()):
            found.append(f"{name} is {what}")
        if not name.startswith(("usr/", "var/lib/", "var/cache/")):  # the system: hashed, but not searched
            found += [f"{name} holds {what}" for what, needle in needles.items() if needle in content]
            found += [f"{name} is raw data"] * name.endswith((".atr", ".dat", ".hea", ".mat", ".csv"))
    assert any(name.endswith("task.json") for name in names), "the task's own layer was not read"
    return found


def assert_nothing_hidden(client, image, task, cohort_name):
    assert hidden_material(client, image, task, cohort_name) == []
