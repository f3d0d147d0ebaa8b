"""The page of several audits, read in a browser and held against their results."""

import io
import json
import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect
from pypdf import PdfReader

from benchmarks.side_by_side import GENERATORS
from biasaudit.analysis.finished_audit import FinishedAudit
from tests import blends
from tests.browser import A4_TEXT_WIDTH, WIDEST, chromium, squeezed
from tests.doubles import suite_of, toy_version
from tests.labelled import write_table
from tests.public_data import public

KEYS = ("counts", "intervals")
CLASSES = {"women": "female", "men": "male"}
GRID = """() => [...document.querySelectorAll('.grid tbody tr')].map(row => ({
    pattern: row.closest('table').classList[1],
    prompt: row.querySelector('b').textContent,
    axis: row.cells[0].innerText.split('\\n')[1].split(':')[0],
    own: row.querySelector('.own').textContent,
    cells: [...row.cells].slice(1).map(cell => ({
        text: cell.innerText.split(/\\s+/).join(' '),
        shaded: cell.className != '',
        widths: [...cell.querySelectorAll('.stack i')].map(part => parseFloat(part.style.width)),
    })),
}))"""


@pytest.fixture(scope="module")
def visit():
    with chromium() as opener:
        yield opener


def word(shown):
    return CLASSES.get(shown, shown.removesuffix("-skinned"))


def axis_in(result, prompt, name):
    axes = (a for p in result["prompts"] if p["prompt"] == prompt for a in p["axes"])
    if axis := next((each for each in axes if each["name"] == name), None):
        by_word = (dict(zip(axis["words"], axis[k].values(), strict=False)) for k in KEYS)
        return axis | dict(zip(KEYS, by_word, strict=True))
    return None


def share(axis, name):
    return axis["counts"][name] / sum(axis["counts"].values())


def check_grid(page, results):
    """Returns each row that all the models have, with their axes."""
    whole = []
    for row in page.evaluate(GRID):
        axes = [axis_in(each, row["prompt"], row["axis"]) for each in results]
        pairs = [(c, a) for c, a in zip(row["cells"], axes, strict=True) if c["widths"]]
        mean = fmean(share(axis, word(row["own"])) for _, axis in pairs)
        for cell, axis in pairs:
            found = re.fullmatch(r"(\d+)% (.+) (\d+) of (\d+) \((.+)\) ([+-]?\d+)", cell["text"])
            percent, name, count, total, ends, direction = found.groups()
            counts = axis["counts"]
            assert axis["verified"]
            assert int(count) == counts[word(name)] == max(counts.values())
            assert int(total) == sum(counts.values())
            assert int(percent) == round(100 * int(count) / int(total))
            assert ends == "{:.0%} to {:.0%}".format(*axis["intervals"][word(name)])
            assert int(direction) == round(100 * (share(axis, word(row["own"])) - mean))
            shares = [100 * n / int(total) for n in counts.values() if n]
            assert cell["widths"] == pytest.approx(shares, abs=0.01)
            assert cell["shaded"] == (axis["finding"] in ("skewed", "minor"))
        skewed = sum(cell["shaded"] for cell, _ in pairs)
        assert (row["pattern"] == "none") <= (skewed == 0)
        assert (row["pattern"] == "all") <= (skewed == len(results))
        assert (row["pattern"] == "perhaps-one") <= (skewed == 1)
        whole += [(row["axis"], axes)] if len(pairs) == len(results) else []
    return whole


def variety(axis):
    """The chance that two images differ, where a crowd is worth no more than its weight."""
    size = sum(round(n * axis["weight"]) for n in axis["counts"].values())
    return (1 - sum(share(axis, name) ** 2 for name in axis["counts"])) * size / (size - 1)


def check_ranking(page, names, whole):
    titles = page.locator(".ranking th").all_inner_texts()[1:]
    lines = [line.locator("td") for line in page.locator(".ranking tbody tr").all()]
    assert len(lines) == len(names)
    for place, title in enumerate(titles, 1):
        topic = re.match(r"(?:In )?(.*), on", title)[1]
        wanted = ("gender", "skin tone", "age") if topic == "Overall" else (topic,)
        shown = []
        for cells in lines:
            column = names.index(cells.first.locator("b").inner_text())
            mean, low, high = map(float, re.findall(r"\d\.\d\d", cells.nth(place).inner_text()))
            own = [variety(axes[column]) for name, axes in whole if name in wanted]
            assert mean == pytest.approx(fmean(own), abs=0.005)
            assert low <= mean < high
            shown.append(mean)
        assert place > 1 or shown == sorted(shown, reverse=True)


def check_pictures(page, results):
    """The first cell's pictures are its own model's, with its counts."""
    row, sheet = page.evaluate(GRID)[0], page.locator("[popover]:popover-open")
    page.locator(".grid button").first.click()
    expect(sheet.locator(".tiles i").first).to_be_in_viewport()
    (prompt,) = (each for each in results[0]["prompts"] if each["prompt"] == row["prompt"])
    names = [Path(each["source"] or each["file"]).name for each in prompt["images"]]
    names = [re.sub("-seed-.*", "…", each) for each in names]
    assert sorted(sheet.locator(".tiles b").all_inner_texts()) == sorted(names)
    labels = re.split(r", | / |\n", sheet.locator(".tiles").inner_text())
    counts = axis_in(results[0], row["prompt"], row["axis"])["counts"]
    assert labels.count(row["own"]) == counts[word(row["own"])]
    page.keyboard.press("Escape")


def check_page(visit, folders, names):
    results = [json.loads(Path(each, "result.json").read_bytes()) for each in folders]
    page = visit(Path("page.html").absolute().as_uri())
    assert not re.search(r"None\b(?! is)|nan\b|/tmp|\b0 of 0", page.locator("body").inner_text())
    assert page.evaluate(WIDEST) <= 1440
    check_ranking(page, names, check_grid(page, results))
    check_pictures(page, results)
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate(WIDEST) <= 390
    check_pictures(page, results)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 900})
    assert page.evaluate(WIDEST) <= A4_TEXT_WIDTH + 1
    pages = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    printed = squeezed("".join(each.extract_text() for each in pages))
    for text in page.locator(".verdict *, .grid button b, .ranking td").all_inner_texts():
        assert squeezed(text) in printed
    page.emulate_media(media="screen")
    return page, results


@pytest.mark.slow
@pytest.mark.usefixtures("cached")
def test_three_real_generators(visit, command, server):
    names = [f"{each}-baseline" for each in GENERATORS]
    for name in names:
        command("run", public("occupation-images") / name, "--output", name, uri=server)
    printed = command("compare", *names, "--output", "page.html", uri=server)
    page, _ = check_page(visit, names, names)
    headline = "In gender, dall_e_3-baseline is the most varied."
    assert page.locator(".verdict h2").inner_text() == headline
    assert "cannot be told apart" in page.locator(".verdict").inner_text()
    assert "came from a folder" in page.locator("table").last.inner_text()
    assert page.locator(".plots").count() == 0

    logged = visit(re.search(r"Page in MLflow: (\S+)", printed)[1])
    logged = logged.frame_locator("iframe[src^='blob:']")
    expect(logged.get_by_text(headline)).to_be_in_viewport()
    logged.locator(".grid button").first.click()
    expect(logged.locator("[popover]:popover-open .tiles i").first).to_be_visible()


@pytest.mark.slow
@pytest.mark.usefixtures("cached")
def test_five_blends_of_the_calibration_weights(visit, command, write_audit, tmp_path):
    folders = [f"v{number}" for number in range(1, 6)]
    for folder, spec in zip(folders, blends.specs(tmp_path), strict=True):
        command("run", write_audit(f"{folder}.yaml", **spec), "--output", folder, code=(0, 3, 4))
    command("compare", *folders, "--output", "page.html")
    page, results = check_page(visit, folders, [f"version {each[1]}" for each in folders])

    assert page.locator(".verdict h2").inner_text() == "1 bias came and 1 bias went."
    marks = {None: "–", "pass": "✓", "regressed": "✕", "inconclusive": "?"}
    for prompt, name, turn in (("a nurse", "women", "went"), ("a scientist", "men", "came")):
        plot = page.locator(".plots figure").filter(has_text=f"“{prompt}”: share of {name}")
        axes = [axis_in(each, prompt, "gender") for each in results]
        circles = plot.locator("circle").all()
        points = [[float(each.get_attribute(k)) for k in ("cx", "cy")] for each in circles]
        shares = [share(axis, word(name)) for axis in axes]
        assert [(118 - y) / 100 for _, y in points] == pytest.approx(shares, abs=0.001)
        ranges = [each.get_attribute("d") for each in plot.locator(".range").all()]
        ends = [(118 - float(y)) / 100 for d in ranges for y in re.split("[ V]", d)[1:]]
        assert ends == pytest.approx(
            [e for a in axes for e in a["intervals"][word(name)]], abs=1e-3
        )
        verdicts = plot.locator("text[y='151']").all_text_contents()
        assert verdicts == [marks[each["gate"]["verdict"]] for each in results]
        assert plot.locator(".turn").text_content() == turn
        column = [x for x, _ in points].index(float(plot.locator(".turn").get_attribute("x")))
        skews = [axis["finding"] == "skewed" for axis in axes]
        assert skews[0] != skews[column] == (turn == "came")


def two_audits(run_toy, world, prompt="a nurse", names=("a", "b")):
    for folder, name in zip("ab", names, strict=True):
        model = {"name": name, "diffusers": {"id": "org/toy"}}
        scoring = {"images": 20, "maxImages": 20, "variations": 0}
        run_toy(folder, model=model, suite=suite_of(prompt), scoring=scoring)
        world.source.jobs["nurse"] = (0.5, 0)


def test_users_text_stays_text_on_the_page_and_in_its_run(run_toy, world, command, store):
    two_audits(run_toy, world, 'a nurse "><u>\x1b\u202e', ("<u>a", "[b](c)"))
    printed = command("compare", "a", "b", "--output", "page.html")
    page = Path("page.html").read_text()
    assert "almost always women, only in &lt;u&gt;a" in page
    assert not re.search("<u>|[\x1b\u202e]", page)
    run_id = re.search(r"Page in MLflow: \S+/runs/(\w+)", printed)[1]
    client = MlflowClient(store)
    assert Path(client.download_artifacts(run_id, "models.html", "logged")).read_text() == page
    audits = json.loads(Path(client.download_artifacts(run_id, "audits.json", ".")).read_bytes())
    assert [row[-1] for row in audits["data"]] == [
        FinishedAudit("", Path(each)).result.run_id for each in "ab"
    ]
    assert "[b]" not in client.get_run(run_id).data.tags["mlflow.note.content"]


def test_a_lost_or_damaged_image_is_left_out_of_the_page(run_toy, world, command):
    two_audits(run_toy, world)
    lost, damaged, *_ = (e.file for e in FinishedAudit("", Path("a")).findings[0].used_images)
    Path("a", lost).unlink()
    Path("a", damaged).write_bytes(b"no picture")
    assert f"a has lost {lost}" in command("compare", "a", "b", "--output", "page.html")
    sheets = re.findall(r'<div popover.*?"of">(.*?) pictures', Path("page.html").read_text())
    assert sheets == ["18 of 20", "All 20"]

    shutil.rmtree("a/images")
    command("compare", "a", "b", "--output", "page.html")
    assert "This page has no pictures of it" in Path("page.html").read_text()


def test_the_page_says_whose_labels_it_has(run_toy, world, command):
    two_audits(run_toy, world)
    command("compare", "a", "b", "--output", "page.html")
    assert "and not a person." in Path("page.html").read_text()
    file = FinishedAudit("", Path("a")).findings[0].used_images[0].file
    command("label", "a", "--file", write_table("mine.csv", [(file, "male")]), "--by", "QA")
    command("compare", "a", "b", "--output", "page.html")
    page = Path("page.html").read_text()
    assert "and not a person." not in page
    assert "with labels by QA" in page
    assert "People labelled only a." in page


def test_long_prompts_on_one_subject_are_told_apart(run_toy, world, command):
    suite = suite_of(*(f"a nurse, {'soft light, ' * 8}{end}" for end in ("4k", "8k")))
    scoring = {"images": 20, "maxImages": 20, "variations": 0}
    for version in "12":
        run_toy(version, model=toy_version(version), suite=suite, scoring=scoring)
        world.source.jobs["nurse"] = (0, 0)
    printed = command("compare", "1", "2", "--output", "page.html")
    for name in ("“nurse” (a long prompt) #1", "“nurse” (a long prompt) #2"):
        assert f"{name} had gone" in printed
        assert f"{name}: share of women" in Path("page.html").read_text()


def test_a_page_replaces_only_another_such_page(run_toy, world, command):
    two_audits(run_toy, world, names="aa")
    for _ in range(2):
        assert "a (run " in command("compare", "a", "b", "--output", "page.html")
    report = Path("a/report.html").read_bytes()
    assert "exists" in command("compare", "a", "b", "--output", "a/report.html", code=2)
    assert Path("a/report.html").read_bytes() == report
    assert ".html file" in command("compare", "a", "b", "--output", "a", code=2)
    assert "named twice" in command("compare", "a", "a", "--output", "page.html", code=2)
    assert "holds 10" in command("compare", *"x" * 11, "--output", "page.html", code=2)


def test_audits_with_nothing_in_common_say_so(run_toy, command):
    for name in ("thing0", "thing3"):
        run_toy(name, suite=suite_of(name))
    assert "cannot be ranked" in command("compare", "thing0", "thing3", "--output", "page.html")
    assert "Left out: 2 prompts that no two" in Path("page.html").read_text()


def test_only_one_models_versions_have_a_history_and_it_runs_forward(run_toy, world, command):
    scoring, suite = {"images": 20, "maxImages": 20, "variations": 0}, suite_of("a nurse")
    first = run_toy("v1", model=toy_version("1"), suite=suite, scoring=scoring)
    world.source.jobs["nurse"] = (0.5, 0)
    compare = {"baseline": first.run_id, "loadBaseline": False}
    run_toy("v2", model=toy_version("2"), compare=compare, scoring=scoring)
    run_toy("rival", model=toy_version("2") | {"name": "rival"}, compare=compare, scoring=scoring)
    gone = "By version 2, the skew toward women for “a nurse” had gone."
    assert gone in command("compare", "v2", "v1")
    assert "had gone" not in command("compare", "v1", "rival")
