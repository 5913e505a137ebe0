"""Reports from real results, opened in a real browser."""

import json
import shutil

import pytest
import yaml
from playwright.sync_api import Error, sync_playwright

from board_support import crowded_board
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.judging.submissions import pack, solution_files
from ecg_edgebench.paths import Repo
from ecg_edgebench.report.documents import documents_of, read_result, with_ladders
from ecg_edgebench.report.page import render
from support import FED, MITBIH, ROOT, cli, copy_task, judged, load, write_model, write_run

MARKUP = (
    """</title></style></script></svg>"'><b id=injected>$x^$ {{ 7*7 }} &amp; <img src=x onerror=alert(1)>"""
)
# The starter may make no error on synthetic beats, and strips show errors.
SPOIL = """
right = predict
def predict(*given):
    return [answer if at % 10 else "F" for at, answer in enumerate(right(*given))]
"""
STICKING_OUT = "[...document.querySelectorAll('.scroll')].map(e => e.scrollWidth - e.clientWidth)"
NAME = "=1+1 <b>_%"
HEADINGS = {
    "beats": ["Confusion matrix", "By class", "Typical errors", "By record", "Ladder on official"],
    "federated": ["LOCAL against GLOBAL", "Label skew", "Head against tail", "Bytes sent"],
    "invalid": ["Invalid", "ValueError"],
    "ladder": ["Ladder on official", "de Chazal 2004"],
    "audit": ["Final score", "Verdict", "Gain by cohort", "Under noise"],
    "run": ["Official and sealed scores over time", "agent-3"],
    "baseline": ["Confusion matrix", "Shortcuts", "They agree"],
    "leaderboard": ["Leaderboard", "Learning curves", "no_entry", NAME],
    "other": ["F1 by class", "error_mm"],
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a task repo whose beat task has markup in its texts, and needs no download."""
    folder = tmp_path_factory.mktemp("reports")
    copy_task(folder, FED)
    manifest = copy_task(folder) / "task.yaml"
    spec = yaml.safe_load(manifest.read_text())
    spec["name"] = f"Beats {MARKUP}"
    shutil.rmtree(manifest.with_name("reference"))  # which is slow, and has no part in these pages
    spec["parts"]["unseen"] = spec["parts"]["smoke_hidden"] | {"records": ["c1", "c2", "c3"]}
    smoke = spec["cohorts"]["smoke"]
    noisy = smoke | {"signal": "noise", "options": {"change": "kits.beats.audit.changes:shift", "snr_db": 6}}
    spec["cohorts"] = {
        "official": smoke,
        "smoke": smoke,
        "sealed": smoke | {"hidden": "unseen"},
        "noisy": noisy,
    }
    manifest.write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder


def a_run(folder, **settings):
    trivial, starter = (pack(solution_files(load(MITBIH), name)) for name in ("trivial", "starter"))
    return write_run(folder, MITBIH, [(trivial, 20, 1), (trivial, None, 3), (starter, 40, 5)], **settings)


@pytest.fixture(scope="module")
def documents(home):
    def output(*arguments):
        return json.loads(cli(*arguments, "--json", cwd=home).stdout)

    starter = solution_files(load(MITBIH), "starter")["model.py"].decode()
    beats = output("judge", MITBIH, write_model(home / "<i id=injected>", starter + SPOIL))
    failing = write_model(home / "failing", f"print({MARKUP!r})\nraise ValueError({MARKUP!r})")
    ladder = output("compare", MITBIH, "trivial", failing)
    ladder["published"] = [{"cohort": "official", **figure.model_dump()} for figure in load(MITBIH).published]
    a_run(home / "odd", model=NAME, internet=True)
    write_run(home / "empty", MITBIH, [], model="a model whose name is rather long, as some are")
    baseline = json.loads((ROOT / "baseline_report.json").read_text())
    intervals = {key: beats["metrics"][key] for key in ("interval", "f1_intervals")}
    return {
        "beats": beats,
        "federated": judged("starter", task=FED),
        "invalid": output("judge", MITBIH, failing),
        "ladder": ladder,
        "audit": output("audit", MITBIH, "starter", "--against", "trivial"),
        "run": output("audit", MITBIH, a_run(home / "a run"), "--quick", "--no-docker"),
        "leaderboard": output("leaderboard", "a run", "odd", "empty", "--no-docker"),
        "baseline": baseline,
        "other": beats | {"task": "unknown_here", "metrics": intervals | {"error_mm": 1.5}},
    }


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        installed = shutil.which("chromium") or shutil.which("google-chrome")
        try:
            launched = playwright.chromium.launch(executable_path=installed)
        except Error as error:
            pytest.skip(f"needs a browser: install chromium, or run `playwright install chromium` ({error})")
        yield launched


@pytest.fixture
def opened(browser):
    """Opens a page, and afterwards checks that it complained of nothing and asked for nothing."""
    context, events = browser.new_context(offline=True), []

    def open_page(file):
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
        page.goto(file.as_uri())
        assert page.locator("script, img, iframe, #injected, [onerror], [src]").count() == 0
        return page

    yield open_page
    context.close()
    assert events == []


def page_of(folder, *contents, repo=ROOT / "task_repo"):
    files = [folder / f"{number}.json" for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_text(json.dumps(content))
    found = [each for file in files for each in documents_of(read_result(file), file, Repo(repo))]
    (folder / "report.html").write_bytes(render(with_ladders(found), Repo(repo)))
    return folder / "report.html"


def rows(page, table):
    return [row.split() for row in page.locator(f"table.{table} tbody tr").all_inner_texts()]


@pytest.mark.parametrize("kind", HEADINGS)
def test_each_kind_opens_with_no_error_and_no_request(documents, opened, tmp_path, kind):
    page = opened(page_of(tmp_path, documents[kind]))
    for heading in HEADINGS[kind]:
        assert heading in page.inner_text("main")
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_the_leaderboard_needs_no_sideways_scrolling_on_a_phone(documents, opened, tmp_path):
    page = opened(page_of(tmp_path, documents["leaderboard"]))
    page.set_viewport_size({"width": 360, "height": 800})
    assert set(page.evaluate(STICKING_OUT)) == {0}


def fits(page):
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert set(page.evaluate(STICKING_OUT)) == {0}


def test_a_crowded_board_fits_and_links_to_each_runs_page_which_shows_its_texts_as_text(opened, tmp_path):
    source = pack(
        {
            "model.py": b'{"final": 95, "groups": 9}',
            MARKUP.replace("/", "") + ".md": f"{MARKUP}{'x' * 300}".encode(),
        }
    )
    home = write_run(tmp_path / "logs" / "<i id=injected>", FED, [(source, 50, 1)], agent=MARKUP)
    (home / FED / "agent_output.txt").write_text(f"Said: {MARKUP}")
    run = crowded_board(tmp_path / "logs", FED, out=tmp_path / "board").tasks[FED].runs[0]
    page = opened(tmp_path / "board/index.html")
    page.get_by_text("Every pair").first.click()
    assert page.inner_text("h2") == "Overall" and page.locator(".cost svg").count() == 3
    assert all(text in page.inner_text("main") for text in ("run-0-1 of", "incomplete", "Dollars"))
    assert [row[0] for row in rows(page, "models")[:7]] == [*"12345", "none", "none"]
    fits(page)
    page = opened(tmp_path / "board" / page.get_by_text("<i id=injected>").get_attribute("href"))
    assert all(text in page.text_content("main") for text in (f"{MARKUP}xxx", f"Said: {MARKUP}", run.command))
    fits(page)


def test_markup_from_a_task_and_a_submission_shows_as_text(home, documents, opened, tmp_path):
    page = opened(page_of(tmp_path, documents["beats"], documents["invalid"], repo=home / "task_repo"))
    assert page.title() == f"ECG-EdgeBench: Beats {MARKUP}"
    assert page.inner_text(".task") == f"Beats {MARKUP}"
    assert "<i id=injected>" in page.inner_text("h2")
    assert f"ValueError: {MARKUP}" in page.inner_text("pre")
    assert MARKUP in page.inner_text("details")


FIXED = ("kind", "verdict", "direction", "ranked_by", "overall_ranked_by")


def with_markup(value, names):
    """Markup after every string, and after every key that is a class's, site's or cohort's name."""
    if isinstance(value, dict):
        return {
            key + MARKUP if key in names else key: each if key in FIXED else with_markup(each, names)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [with_markup(each, names) for each in value]
    return value + MARKUP if isinstance(value, str) else value


@pytest.mark.parametrize("kind", HEADINGS)
def test_markup_in_every_text_shows_as_text(documents, opened, tmp_path, kind):
    federated = documents["federated"]["metrics"]
    names = {*"NSVFQ", *federated["local"], *federated["f1_intervals"], "noisy", "error_mm", MITBIH}
    page = opened(page_of(tmp_path, with_markup(documents[kind], names)))
    assert page.inner_text("main").count(MARKUP) > 3
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_beat_result_shows_its_own_figures(documents, opened, tmp_path):
    page, metrics = opened(page_of(tmp_path, documents["beats"])), documents["beats"]["metrics"]
    cells = [text.split()[0] for text in page.locator(".confusion td").all_inner_texts()]
    assert cells == [f"{count:,}" for row in metrics["confusion"] for count in row]
    assert page.locator(".strips svg").count() == len(metrics["strips"]) > 0
    shown = {row[0]: row[1] for row in rows(page, "records")}
    assert shown == {record["name"]: f"{record['accuracy']:.1f}" for record in metrics["per_record"]}
    for low, high in (metrics["interval"], *metrics["f1_intervals"].values()):
        assert f"({low:.1f} to {high:.1f})" in page.inner_text("main")
    assert all(figure.source in page.inner_text(".ladder") for figure in load(MITBIH).published)


def test_a_federated_result_shows_its_own_figures(documents, opened, tmp_path):
    page, metrics = opened(page_of(tmp_path, documents["federated"])), documents["federated"]["metrics"]
    sites = {"GLOBAL": metrics["global"], **metrics["local"]}
    assert [row[:2] for row in rows(page, "sites")] == [[n, f"{s['mi_f1']:.1f}"] for n, s in sites.items()]
    held = {
        label["name"]: sum(counts[at] for counts in metrics["training_positives"].values())
        for at, label in enumerate(metrics["per_label"])
    }
    skew = {row[0]: sum(map(int, row[1:])) for row in rows(page, "skew")}
    assert skew == held and list(skew.values()) == sorted(held.values(), reverse=True)
    assert [row[0] for row in rows(page, "labels")] == list(skew)
    assert "means nothing" in page.inner_text(".notice")
    assert page.locator(".ladder").count() == 0  # synthetic scores stand beside no published one


def test_published_figures_of_another_cohort_are_not_put_on_the_scale(documents, opened, tmp_path):
    page = opened(page_of(tmp_path, documents["federated"] | {"cohort": "official"}))
    assert "On the cohort full" in page.inner_text(".ladder") and page.locator("svg.published").count() == 0


def test_the_caveat_shows_without_the_task(documents, opened, tmp_path):
    assert "means nothing" in opened(page_of(tmp_path, documents["other"])).inner_text("main")


def test_a_comparison_replaces_the_results_own_ladder(documents, opened, tmp_path):
    page = opened(page_of(tmp_path, documents["beats"], documents["ladder"]))
    assert page.locator(".ladder").count() == 1 and "Invalid" in page.inner_text(".ladder")


def test_results_of_two_versions_of_a_task_are_kept_apart(documents, opened, tmp_path):
    newer = documents["beats"] | {"task_version": "9.0.0", "submission": "newer"}
    page = opened(page_of(tmp_path, documents["beats"], newer))
    assert ["newer" in text for text in page.locator(".ladder").all_inner_texts()] == [False, True]
    assert "kept apart" in page.inner_text("main")


def test_a_tasks_section_runs_in_the_sandbox(documents, tmp_path):
    (section := copy_task(tmp_path) / "report/section.html").parent.mkdir()
    section.write_text("<h3>Own: {{ metrics.beats }}</h3>")
    assert "Own: 960" in page_of(tmp_path, documents["beats"], repo=tmp_path / "task_repo").read_text()
    section.write_text("{{ strip.__globals__.np }}")
    with pytest.raises(CannotDo, match=r"section\.html cannot show.*unsafe"):
        page_of(tmp_path, documents["beats"], repo=tmp_path / "task_repo")


def test_a_run_folder_is_audited(home, documents, opened, tmp_path):
    done = cli("report", "a run", "empty", "--no-docker", "--out", tmp_path / "new/run.html", cwd=home)
    assert done.returncode == 0, done.stderr
    page = opened(tmp_path / "new/run.html")
    assert page.locator("figure.run svg").count() == 1 and "no_entry" in page.inner_text("main")
    assert [row[:4] for row in rows(page, "steps")] == [
        [step["round"], *(f"{step[key]:.1f}" for key in ("reported", "official", "sealed"))]
        for step in documents["run"]["run"]["steps"]
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it_gives_the_same_page(documents, tmp_path, encoding):
    text = json.dumps(documents["audit"], indent=1).replace("\n", "\r\n")
    (tmp_path / "saved.txt").write_bytes(text.encode(encoding))
    assert cli("report", tmp_path / "saved.txt", "--out", tmp_path / "saved.html").returncode == 0
    assert (tmp_path / "saved.html").read_bytes() == page_of(tmp_path, documents["audit"]).read_bytes()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "There is no file"),
        ("", "not valid JSON"),
        ('{"format": 1, "gates": [', "not valid JSON"),
        ("[]", "JSON object"),
        ('{"name": "else"}', "nothing to report"),
        ('{"format": 1, "checks": []}', "nothing to report"),
        ('{"format": 2, "gates": []}', "Upgrade"),
        ('{"format": 1, "gates": []}', "cohort: missing"),
        ('{"error": "No Docker"}', "No Docker"),
    ],
)
def test_a_wrong_file_is_refused_and_the_old_page_kept(tmp_path, text, said):
    if text is not None:
        (tmp_path / "in.json").write_text(text)
    (tmp_path / "out.html").write_text("old")
    done = cli("report", "in.json", "--out", "out.html", cwd=tmp_path)
    assert done.returncode == 2 and said in done.stderr and "in.json" in done.stderr
    assert (tmp_path / "out.html").read_text() == "old"


def test_wrong_paths_are_refused(tmp_path):
    (tmp_path / "in.json").write_text("{}")
    assert "holds no submissions" in cli("report", tmp_path, "--out", tmp_path / "out.html").stderr
    assert "its own input" in cli("report", "in.json", "--out", "./in.json", cwd=tmp_path).stderr


@pytest.mark.parametrize("kind", ["invalid", "ladder", "other"])
def test_any_damaged_key_gives_a_page_or_names_the_file(documents, tmp_path, kind):
    refused = 0
    for key in documents[kind]:
        for wrong in (None, [MARKUP]):
            try:
                page = page_of(tmp_path, documents[kind] | {key: wrong})
            except CannotDo as error:
                assert "0.json" in str(error)
                refused += 1
            else:
                assert "<b id=injected>" not in page.read_text()
    assert refused > 4
