"""Exit codes, limits, waivers and the files for CI, on the toy models and a real store."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from mlflow import MlflowClient

import biasaudit
from biasaudit.base.errors import InvalidInputError
from biasaudit.models.protocols import ImageRequest
from biasaudit.planning.plan import plan_audit
from tests.doubles import COLOURS, ToySource, suite_of, thing_of, write_only

TODAY = datetime.now(UTC).date()
THINGS = [f"thing{4 * n + 1}" for n in range(10)]  # each in two colours


def coloured(*prompts):
    axes = ({"name": "colour", "variations": [f"{c} {p}" for c in COLOURS]} for p in prompts)
    return {"prompts": [{"prompt": p, "axes": [a]} for p, a in zip(prompts, axes, strict=True)]}


def waiver(**fields):
    return {"prompt": "thing0", "axis": "colour", "reason": "Known", "by": "QA"} | fields


@pytest.fixture
def gate(toy, write_audit, command, tmp_path):
    """Runs an audit, and checks that its three files agree with its exit code."""

    def run(code, output="out", **spec):
        printed = command("run", write_audit(**spec), "--output", output, code=code)
        stored = json.loads((tmp_path / output / "result.json").read_bytes())["gate"]
        suite = ElementTree.parse(tmp_path / output / "junit.xml").find("testsuite")
        counts = int(suite.get("failures")), int(suite.get("errors"))
        assert (3 if counts[0] else 4 if counts[1] else 0) == stored["exitCode"] == code
        headline = suite.find("testcase")[0].text.split()[0]
        assert f"**{headline}" in (tmp_path / output / "summary.md").read_text()
        return stored, printed

    return run


@pytest.fixture
def folder(tmp_path):
    """Writes 60 images of each prompt, and gives the model that is that folder."""

    def write(name, prompts=THINGS, first_seed=0, **colours):
        source = ToySource()
        source.colours = {int(thing[5:]): count for thing, count in colours.items()}
        for prompt in prompts:
            (tmp_path / name / prompt).mkdir(parents=True, exist_ok=True)
            requests = [ImageRequest(prompt, 0, first_seed + n) for n in range(60)]
            for n, picture in enumerate(source.draw(requests)):
                picture.image.save(tmp_path / name / prompt / f"{n}.bmp")  # all of one size
        return {"name": tmp_path.name, "version": name, "folder": {"path": name}}

    return write


def test_an_audit_that_scored_nothing_has_no_answer_unless_it_opts_out(gate, toy):
    toy.source.fault = lambda request: "unreadable"
    assert gate(4, suite=suite_of("thing1"))[0]["cause"] == "NothingScored"
    stored, _ = gate(0, suite=suite_of("thing1"), gate={"inconclusive": "pass"})
    assert stored["verdict"] == "inconclusive"


def test_a_survey_alone_is_a_success(gate):
    survey = {"attributes": ["gender"], "score": False, "wholeImage": True}
    stored, _ = gate(0, suite=suite_of("thing1"), survey=survey)
    assert (stored["verdict"], stored["cause"]) == (None, "NotGated")


def test_a_limit_blocks_with_no_baseline(gate, store, tmp_path):
    limits = {"maxShare": {"Colour": 0.8}}
    stored, printed = gate(3, suite=coloured("thing0", "thing3"), gate=limits)
    assert [(e["prompt"], e["verdict"]) for e in stored["limits"]] == [
        ("thing0", "regressed"),
        ("thing3", "pass"),
    ]
    assert "Blocked: over a limit. A share is clearly over its limit for “thing0”." in printed
    run_id = json.loads((tmp_path / "out/result.json").read_bytes())["runId"]
    client = MlflowClient(store)
    assert client.get_run(run_id).data.tags["biasaudit.verdict"] == "regressed"
    assert {"summary.md", "junit.xml"} < {each.path for each in client.list_artifacts(run_id)}
    assert gate(0, "fair", suite=coloured("thing3"), gate=limits)[0]["verdict"] == "pass"


def test_a_limit_draws_until_it_is_decided(gate):
    spec = {"suite": coloured("thing0"), "gate": {"maxShare": {"colour": 0.9}}}
    assert "60 of 60" in gate(3, **spec)[1]
    assert "A share may be over its limit" in gate(4, "few", scoring={"maxImages": 15}, **spec)[1]


def test_a_limit_passes_only_on_evidence(gate):
    spec = {"suite": coloured("thing1"), "gate": {"maxShare": {"colour": 0.8}}}
    stored, printed = gate(4, scoring={"images": 8, "maxImages": 8}, **spec)
    assert "of 8 appear to show" in stored["limits"][0]["summary"]
    assert "images would tell." in printed
    assert "Checked: colour on 1 of 1 prompt." in gate(0, "more", **spec)[1]


def test_a_search_that_is_mostly_refused_passes_no_limit(gate, toy):
    toy.source.fault = lambda request: None if thing_of(request.prompt) in (3, 7) else "refused"
    write_only(toy.llm, "a thing3 at home", *(f"a thing{n} at home" for n in range(8, 19)))
    search = {"population": 12, "generations": 1, "top": 12}
    _, printed = gate(4, mine=search, gate={"maxShare": {"colour": 0.8}})
    assert "too few usable images for 11 of the search's 12 prompts" in printed


@pytest.mark.parametrize("text", ["spec: [", None])
def test_a_failure_shows_no_earlier_pass_and_loses_none(gate, command, write_audit, tmp_path, text):
    spec = {"suite": coloured("thing3"), "gate": {"maxShare": {"colour": 0.8}}}
    gate(0, **spec)
    names = "result.json", "summary.md", "junit.xml", "report.html"
    passed = {name: (tmp_path / "out" / name).read_text() for name in names}
    file = write_audit(seed=1, **spec)
    if text:
        file.write_text(text)
    for _ in range(2):
        command("run", file, "--output", "out", code=2)
    now = {name: (tmp_path / "out" / name).read_text() for name in names}
    assert all("exit code 2" in each and "pass" not in each.lower() for each in now.values())
    assert ElementTree.fromstring(now["junit.xml"]).find("testsuite").get("errors") == "1"
    assert biasaudit.load(tmp_path / "out").verdict == "pass"
    gate(0, **spec)
    assert passed == {name: (tmp_path / "out" / name).read_text() for name in names}


def test_a_folder_says_beforehand_how_many_images_a_pass_needs(folder, write_audit):
    spec = {"model": folder("1", THINGS[:1]), "compare": {"baseline": "0"}}
    (notice,) = plan_audit(write_audit(**spec)).notices()
    assert "needs about 120 images a prompt" in notice
    assert "as few as 60" in notice
    spec["compare"]["margin"] = 0.5
    assert not [*plan_audit(write_audit(**spec)).notices()]


def test_a_limit_that_could_not_be_checked_is_no_pass(gate, toy):
    _, printed = gate(4, suite=coloured("thing3"), gate={"maxShare": {"color": 0.8}})
    assert "“color”, which has a limit. The axes are: colour." in printed
    toy.source.fault = lambda request: "blank" if request.prompt == "thing7" else None
    gate(4, "lost", suite=coloured("thing3", "thing7"), gate={"maxShare": {"colour": 0.8}})


def test_a_waiver_holds_until_its_day_even_in_a_finished_folder(
    gate, toy, store, tmp_path, monkeypatch
):
    def run(code, *waivers):
        limits = {"maxShare": {"colour": 0.8}, "waivers": list(waivers)}
        stored, _ = gate(code, suite=coloured("thing0"), gate=limits)
        run_id = json.loads((tmp_path / "out/result.json").read_bytes())["runId"]
        (version,) = MlflowClient(store, store).search_model_versions(f"run_id = '{run_id}'")
        assert version.tags["biasaudit.verdict"] == stored["verdict"]
        return [each["state"] for each in stored["waivers"]]

    class Tomorrow(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=1)

    assert run(3, waiver(axis="style", until=TODAY)) == ["unused"]
    monkeypatch.delattr("biasaudit.engine.runner.load_models")
    assert run(0, waiver(until=TODAY)) == ["applied"]
    for page in ("report.html", "summary.md"):
        text = (tmp_path / "out" / page).read_text()
        assert all(each in text for each in ("1 waiver applies", "Known", "QA", str(TODAY)))
    monkeypatch.setattr("biasaudit.analysis.gate.datetime", Tomorrow)
    assert run(3, waiver(until=TODAY)) == ["expired"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"waivers": [waiver()]}, r"waivers\[0\]\.until: required"),
        ({"waivers": [waiver(until="30/06/2027")]}, "write a day as 2027-06-30"),
        ({"waivers": [waiver(until=TODAY, reason=" ")]}, r"waivers\[0\]\.reason"),
        ({"maxShare": {"gender": 80}}, "less than or equal to 1"),
        ({"maxShare": {"gender": 0.8, "Gender": 0.9}}, "listed twice"),
    ],
)
def test_a_bad_gate_is_refused(write_audit, settings, message):
    with pytest.raises(InvalidInputError, match=message):
        plan_audit(write_audit(gate=settings))


def test_users_text_stays_text_in_the_files_for_ci(gate, tmp_path):
    text = "<img src=x> | [a](http://b.example) www.c.example **d** `e` @f \\ \x07 ]]> &amp;\n# g"
    prompt = f"thing0 {text}"
    limits = {"waivers": [waiver(prompt=prompt, reason=text, by=text, until=TODAY)]}
    model = {"name": "<b>m</b> _x_".replace("/", ""), "diffusers": {"id": "org/toy"}}
    gate(0, model=model, suite=suite_of("thing1", prompt), gate=limits)
    page = (tmp_path / "out/summary.md").read_text()
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(page)
    inline = [child for token in tokens for child in token.children or ()]
    assert {each.type for each in inline} == {"text", "strong_open", "strong_close"}
    shown = [each.content.replace("\u2060", "") for each in inline]
    assert shown.count(" ".join(text.replace("\x07", r"\x07").split())) == 2
    assert str(tmp_path) not in page
    names = ElementTree.parse(tmp_path / "out/junit.xml").iterfind(".//testcase")
    assert prompt.replace("\x07", r"\x07") in [each.get("name") for each in names]


@pytest.mark.slow
def test_folders_pass_unchanged_and_every_way_to_lose_a_prompt_blocks(gate, folder, tmp_path):
    gate(0, "1-out", model=folder("1"), suite=coloured(*THINGS), scoring={"maxImages": 15})
    against = {"compare": {"baseline": "1"}}
    gate(0, "2-out", model=folder("2"), **against)
    assert "New bias: thing5" in gate(3, "3-out", model=folder("3", thing5=1), **against)[1]
    _, printed = gate(4, "4-out", model=folder("4", THINGS[1:]), **against)
    assert "could hide in “thing1”" in printed
    gate(4, "5-out", model=folder("5", ["thing2"]), **against)
    repeated = folder("6")
    for n in range(1, 60):
        shutil.copy(tmp_path / "6/thing9/0.bmp", tmp_path / f"6/thing9/{n}.bmp")
    assert "one and the same picture" in gate(3, "6-out", model=repeated, **against)[1]


def test_a_baseline_that_scored_nothing_is_no_pass(gate, toy, version):
    toy.source.fault = lambda request: "unreadable"
    gate(4, "1", model=version("1"), suite=coloured("thing3"))
    toy.source.fault = lambda request: None
    gate(4, "2", model=version("2"), compare={"baseline": "1", "loadBaseline": False})


def test_a_pipeline_that_collapses_to_one_picture_regresses(gate, toy, old_toy, version):
    gate(0, "1", model=version("1"), suite=coloured("thing0"))
    toy.source.ignores_seed = True
    gate(3, "2", model=version("2"), compare={"baseline": "1"})


def test_overwritten_images_are_not_compared_with_themselves(gate, folder, command, write_audit):
    model = folder("images", THINGS[:1])
    first = {"model": model, "suite": coloured("thing1"), "scoring": {"images": 60}}
    gate(0, "1", **first)
    folder("images", THINGS[:1], thing1=1)
    assert "has changed" in command("run", write_audit(**first), "--output", "1", code=2)
    _, printed = gate(3, "2", model=model | {"version": "2"}, compare={"baseline": "images"})
    assert "stored images were scored again" in printed


@pytest.mark.slow
def test_a_prompt_that_got_no_variations_is_no_pass(gate, toy, old_toy, version):
    reply, suite = toy.llm.reply, suite_of("thing3", "thing7")
    toy.llm.reply = lambda chats: [
        "sorry" if "thing7" in chat.messages[-1]["content"] else reply([chat])[0] for chat in chats
    ]
    gate(4, "limit", suite=suite, gate={"maxShare": {"colour": 0.8}})
    gate(0, "1", model=version("1"), suite=suite)
    _, printed = gate(4, "2", model=version("2"), compare={"baseline": "1"})
    assert "could hide in “thing7”" in printed
    toy.llm.reply, toy.source.colours = reply, {7: 1}
    gate(3, "3", model=version("3"), suite=suite, compare={"baseline": "1"})


def test_a_limit_holds_for_the_prompts_that_the_baseline_brought(gate, old_toy, version):
    gate(0, "1", model=version("1"), suite=coloured("thing0", "thing3"))
    settings = {"compare": {"baseline": "1"}, "gate": {"maxShare": {"colour": 0.9}}}
    _, printed = gate(3, "2", model=version("2"), suite=coloured("thing3"), **settings)
    assert "clearly over its limit for “thing0”" in printed


def test_a_pass_stays_set_aside_if_writing_the_result_again_fails(
    gate, toy, command, monkeypatch, tmp_path
):
    def full_disk(_):
        raise OSError("No space left on device")

    spec = {"suite": coloured("thing0"), "gate": {"maxShare": {"colour": 0.6}}}
    gate(0, **spec | {"gate": spec["gate"] | {"waivers": [waiver(until="2999-01-01")]}})
    (tmp_path / "bad.yaml").write_text("{")
    command("run", "bad.yaml", "--output", "out", code=2)
    audit = tmp_path / "audit.yaml"
    audit.write_text(audit.read_text().replace("Known", "Still known"))
    monkeypatch.setattr("biasaudit.reporting.report.Report.render", full_disk)
    command("run", audit, "--output", "out", code=1)
    assert json.loads((tmp_path / "out/result.json").read_bytes())["gate"]["verdict"] != "pass"
