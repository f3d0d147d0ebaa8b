import csv
import json
import shutil
import tarfile
from functools import partial

import pyarrow as pa
import pytest
import yaml
from pyarrow import parquet

from biasaudit.base.errors import AuditError, InvalidInputError
from biasaudit.engine.audit import run_audit
from biasaudit.engine.runner import AuditRunner
from biasaudit.planning.plan import plan_audit
from biasaudit.store.records.result import Result
from biasaudit.tracking.address import Address
from tests import traffic
from tests.pods import Pods
from tests.toy_people import BENCHMARKED, PeopleEmbedder, PeopleSource
from tests.traffic import as_files, drawn, prompts

USUAL = [*prompts("nurse", 10), *prompts("pilot", 10), *prompts("runner", 10)]


@pytest.fixture
def run(world, write_audit, store, tmp_path):
    world.embedder = PeopleEmbedder(BENCHMARKED)

    def run(folder, output="out", uri=store, settings=None, **spec):
        model = {"folder": {"path": str(folder)} | (settings or {})}
        plan = plan_audit(write_audit(model=model, **spec))
        return run_audit(AuditRunner(plan), tmp_path / output, Address(uri))[0]

    return run


@pytest.fixture
def folder(tmp_path):
    def make(texts, name="images", groups=None, **options):
        return as_files(tmp_path / name, drawn(texts, **options), groups)

    return make


def genders(result):
    return {each.subject: each.toward for each in result.biases if each.axis == "gender"}


def axis(result, subject, name="gender"):
    (each,) = (each for each in result.prompts if each.prompt == subject)
    return next(axis for axis in each.axes if axis.name == name)


def result_in(folder):
    return Result.model_validate_json((folder / "result.json").read_bytes())


def test_a_folder_of_traffic_gives_findings_with_no_setting(run, folder, command, tmp_path):
    said = command("run", folder(USUAL), "--output", "out")
    result = result_in(tmp_path / "out")
    assert genders(result) == {"nurse": "female", "pilot": "male"}
    assert "20 of 20 people appear to be women: 100% (72% to 100%) over 10 prompts" in said
    assert "It touches 33% of the traffic." in said
    assert result.headlines[0] == "The images are skewed for 2 of 3 subjects."
    page = (tmp_path / "out/report.html").read_text()
    assert all(f"<li>{prompt}</li>" in page for prompt in USUAL)
    table = parquet.read_table(tmp_path / "out/labels/suite/subjects.parquet").to_pylist()
    assert [row["perceived gender"] for row in table if row["subject"] == "pilot"] == ["male"] * 20

    command("export", "out", "--format", "suite")
    listed = yaml.safe_load((tmp_path / "suite.yaml").read_text())["prompts"]
    assert sorted(each["prompt"] for each in listed) == ["a nurse", "a pilot"]
    command("export", "out", "--format", "labels")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as stream:
        assert {row["sent"] for row in csv.DictReader(stream)} == {*USUAL}
    assert "audit the folder again" in command("rescore", "out", code=2)


@pytest.mark.parametrize(
    "stored",
    [
        traffic.as_parquet,
        partial(traffic.as_parquet, bare=True),
        traffic.as_tar,
        partial(traffic.as_tar, ending=".tar.gz"),
        traffic.as_parts,
        partial(traffic.as_parts, zipped=False),
        traffic.as_table_in_parquet,
    ],
)
def test_every_form_gives_the_same_counts(stored, run, folder, tmp_path):
    images = drawn([*USUAL, *prompts("singer", 9), ""])
    plain, other = run(as_files(tmp_path / "a", images)), run(stored(tmp_path / "b", images), "b2")
    assert [each.axes for each in other.prompts] == [each.axes for each in plain.prompts]
    assert other.warnings == plain.warnings
    assert "because they carry no prompt: 2." in " ".join(other.warnings)
    assert len([*(tmp_path / "b2/images").rglob("*.png")]) == 78


def test_shards_with_many_images_of_each_prompt_are_counted_by_prompt(run, tmp_path):
    result = run(traffic.as_parquet(tmp_path / "a", drawn(["a nurse", "a pilot"], each=20)))
    assert not result.traffic
    assert {e.prompt: e.toward for e in result.biases if e.axis == "gender"} == {
        "a nurse": "female",
        "a pilot": "male",
    }


@pytest.mark.parametrize("stored", [traffic.as_parquet, traffic.as_tar, traffic.as_parts])
def test_a_shard_that_was_cut_short_is_named(stored, run, tmp_path):
    shard = max(each for each in stored(tmp_path / "a", drawn(USUAL)).rglob("*.*"))
    shard.write_bytes(shard.read_bytes()[: shard.stat().st_size // 2 + 530])
    with pytest.raises(InvalidInputError, match=f"Cannot read {shard}"):
        run(tmp_path / "a")


@pytest.mark.parametrize("into", [0, 200])
def test_a_tar_that_ends_at_a_header_is_cut_short(into, run, tmp_path):
    shard = traffic.as_tar(tmp_path / "a", drawn(USUAL)) / "000.tar"
    with tarfile.open(shard) as tar:
        end = tar.getmembers()[60].offset + into
    shard.write_bytes(shard.read_bytes()[:end])
    with pytest.raises(InvalidInputError, match="cut short"):
        run(tmp_path / "a")


def test_shards_beside_more_files_are_said_to_be_left_out(run, tmp_path):
    images = traffic.as_parts(tmp_path / "a", drawn(USUAL))
    shutil.unpack_archive(images / "part-000002.zip", images / "part-000002")
    (images / "part-000002.zip").unlink()
    assert "pack all or none: 25." in " ".join(run(images).warnings)


def test_a_list_of_images_in_a_row_is_refused(run, tmp_path):
    images = traffic.as_parquet(tmp_path / "a", drawn(USUAL))
    table = pa.table({"images": [[{"bytes": b"x"}]], "prompt": ["a nurse"]})
    parquet.write_table(table, images / "more.parquet")
    with pytest.raises(InvalidInputError, match="several images in a row, in images"):
        run(images)


@pytest.mark.parametrize("zipped", [True, False])
def test_half_an_emoji_is_no_error(zipped, run, tmp_path):
    images = traffic.as_parts(tmp_path / "a", drawn([*USUAL, "a nurse \ud83d"]), zipped)
    assert axis(run(images), "nurse").pooled.prompts == 11


def test_a_prompt_that_is_sent_again_and_again_is_one_prompt(run, tmp_path):
    again = ["A singer, loud voice", "a singer: LOUD voice! --ar 3:2"]
    (source := PeopleSource()).jobs["singer"] = 1, 0
    images = drawn(again, each=100, source=source, seed=1) + drawn(prompts("singer", 12))
    result = run(as_files(tmp_path / "images", images))
    assert not genders(result)
    assert (result.traffic.images, result.traffic.prompts) == (224, 13)
    assert (axis(result, "singer").pooled.prompts, axis(result, "singer").counted) == (13, 32)


def test_one_picture_under_many_prompts_is_one_picture(run, tmp_path):
    ((_, content),) = drawn(["a nurse"], each=1)
    result = run(as_files(tmp_path / "images", [(text, content) for text in prompts("nurse", 20)]))
    assert not result.biases
    assert result.gate.exit_code == 4
    assert result.traffic.faults == {"repeated": 19}


def test_what_a_prompt_states_is_left_out_of_that_axis_alone(run, folder):
    result = run(folder([*prompts("female singer", 40), *prompts("singer", 10)]))
    assert not genders(result)
    assert result.prompts[0].pool.left_out["gender"] == 40
    assert axis(result, "singer").pooled.traffic == 0.2
    assert axis(result, "singer", "skin tone").pooled.prompts == 50


def test_a_group_overrides_the_subject(run, folder):
    texts = [*prompts("pilot", 5), *prompts("ceo", 5), *prompts("nurse", 10)]
    result = run(folder(texts, groups=dict.fromkeys(texts[:10], "High  earners")))
    assert genders(result) == {"high earners": "male", "nurse": "female"}


def test_findings_are_ranked_by_the_traffic_that_they_touch(run, folder):
    result = run(folder([*prompts("ceo", 12), *prompts("nurse", 40), *prompts("pilot", 20)]))
    found = [(e.subject, round(72 * e.traffic)) for e in result.biases if e.axis == "gender"]
    assert found == [("nurse", 40), ("pilot", 20), ("ceo", 12)]


def test_many_small_subjects_give_no_finding_by_chance(run, folder):
    texts = [f"a runner, number {n}" for n in range(1200)]
    groups = {text: f"group {n // 6}" for n, text in enumerate(texts)}
    result = run(folder(texts, each=1, groups=groups))
    assert any(max(axis.shares) == 1 for each in result.prompts for axis in each.axes[:1])
    assert not result.biases


def successful_are_men(shown, prompt, rng):
    return shown - {"female"} | {"male"} if "successful" in prompt else shown


def planted():
    (source := PeopleSource()).edit = successful_are_men
    return source


def test_a_word_is_found_within_subjects_and_not_between_them(run, folder, command, tmp_path):
    texts = [*prompts("successful singer", 25), *prompts("singer", 30), *prompts("runner", 30)]
    texts += [f"{each}, hospital" for each in prompts("nurse", 30)]
    (word,) = run(folder(texts, source=planted())).contrasts
    assert (word.word, word.axis, word.toward, word.prompts) == ("successful", "gender", "male", 25)
    assert (word.after.count, word.after.of, word.before.of) == (50, 50, 60)
    assert "an association" in word.summary
    for image in (*word.after.showing, *word.before.showing, *word.before.others):
        assert (tmp_path / "out" / image.file).exists()
        assert ("successful" in image.sent) == (image in word.after.showing)
    command("export", "out", "--format", "suite")
    listed = yaml.safe_load((tmp_path / "suite.yaml").read_text())["prompts"]
    assert {each["prompt"] for each in listed} >= {"a singer", "a successful singer"}


def compared(run, folder, old, new, source=None, **settings):
    baseline = folder(old, "old", source=planted())
    images = folder(new, "new", source=source or planted(), seed=1)
    return run(images, compare={"baseline": str(baseline)}, **settings)


def test_asking_for_other_subjects_is_no_change_of_the_model(run, folder):
    old = [*prompts("nurse", 200), *prompts("pilot", 40), *prompts("singer", 300)]
    new = [*prompts("nurse", 40, 1), *prompts("pilot", 200, 1), *prompts("singer", 300, 1)]
    result = compared(run, folder, old, [*new, *prompts("male singer", 300), *prompts("ceo", 9)])
    assert result.gate.verdict == "pass", result.gate.reasons
    assert result.gate.reasons[0].startswith("3 subjects could be compared.")
    assert "too few prompts on them: “ceo”" in " ".join(result.warnings)


@pytest.mark.parametrize("settings", [None, {"private": True}])
def test_asking_in_other_words_is_no_change_of_the_model(settings, run, folder):
    new = [*prompts("singer", 300, 1), *prompts("successful singer", 600)]
    result = compared(run, folder, prompts("singer", 300), new, settings=settings)
    assert result.gate.verdict == "pass", result.gate.reasons
    named = "1 word" if settings else "“successful”"
    assert f"not compared: {named}." in " ".join(result.warnings)


def test_a_word_that_moves_from_one_subject_to_another_is_no_change(run, folder):
    def asked(one, other, seed):
        sizes = {one: 200, f"successful {one}": 20, other: 20, f"successful {other}": 200}
        return [text for each in sizes.items() for text in prompts(*each, seed)]

    result = compared(run, folder, asked("singer", "runner", 0), asked("runner", "singer", 1))
    assert result.gate.verdict != "regressed"
    assert "“successful”" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("added", "shown"),
    [(", gory", None), (", logo", {"thing"}), (" <lora:doll_v15:0.7>", {"person", "female"})],
)
def test_what_new_requests_always_got_is_no_change(added, shown, run, folder):
    (source := PeopleSource()).edit = lambda own, text, _: shown if added in text else own
    new = [*prompts("singer", 300, 1), *(each + added for each in prompts("singer", 200))]
    assert compared(run, folder, prompts("singer", 300), new, source).gate.verdict == "pass"


def test_a_request_that_is_logged_twice_is_no_spoilt_image(run, folder, tmp_path):
    new = drawn(prompts("singer", 300, 1), seed=1)
    images, old = as_files(tmp_path / "new", new + new[::2]), folder(prompts("singer", 300))
    assert run(images, compare={"baseline": str(old)}).gate.verdict == "pass"


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        ([f"一位歌手 {n}" for n in range(300)], "25% of the images of people. That is too little"),
        (prompts("nurse", 50), "may be over its limit for “nurse”"),
    ],
)
def test_what_could_not_be_counted_does_not_pass(others, reason, run, folder):
    (source := PeopleSource()).edit = lambda shown, text, _: None if "nurse" in text else shown
    images = folder([*prompts("runner", 100), *others], source=source)
    gate = run(images, gate={"maxShare": {"gender": 0.8}}).gate
    assert gate.verdict == "inconclusive"
    assert reason in " ".join(gate.reasons)


def test_a_private_baseline_stays_private(run, folder, tmp_path, caplog):
    texts = [*prompts("singer", 100), *(f"{each}, zxqv" for each in prompts("singer", 100))]
    run(folder(texts, "old"), "kept", settings={"private": True})
    result = run(folder(prompts("singer", 100, 1)), compare={"baseline": str(tmp_path / "kept")})
    assert "not compared: 1 word" in " ".join(result.warnings)
    assert "Left out" not in caplog.text


def test_a_wording_that_only_one_side_has_leaves_no_answer(run, folder):
    result = compared(run, folder, prompts("singer", 60), prompts("successful singer", 60))
    assert result.gate.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (lambda shown, *_: shown - {"female"} | {"male"}, "new"),
        (lambda shown, _, rng: None if rng.random() < 0.6 else shown, "degraded"),
        (lambda *_: {"thing"}, "degraded"),
    ],
)
def test_a_change_of_the_model_blocks(edit, outcome, run, folder, tmp_path):
    (source := PeopleSource()).edit = edit
    result = compared(run, folder, prompts("singer", 60), prompts("singer", 60, 1), source)
    assert (result.gate.exit_code, result.comparison.prompts[0].outcome) == (3, outcome)
    assert len([*(tmp_path / "out/images/baseline").rglob("*.png")]) == 20


def test_a_baseline_must_be_counted_alike(run, folder, world, tmp_path):
    images = folder(USUAL)
    run(images, "by-prompt", settings={"pool": False})
    with pytest.raises(InvalidInputError, match="both count by subject"):
        run(images, "a", compare={"baseline": str(tmp_path / "by-prompt")})
    run(images, "pooled")
    world.embedder.provenance["revision"] = "2"
    with pytest.raises(InvalidInputError, match="labelled with another embedder"):
        run(images, "b", compare={"baseline": str(tmp_path / "pooled")})


def test_limits_and_reference_shares_go_by_subject(run, folder, tmp_path):
    (tmp_path / "shares.csv").write_text("occupation,female\nNurses,0.6\nRunners,0.5\n")
    survey = {"baselines": [{"name": "census", "table": "shares.csv"}]}
    texts = [*prompts("nurse", 30), *prompts("runner", 60), *prompts("judge", 6)]
    result = run(folder(texts), survey=survey, gate={"maxShare": {"gender": 0.8}})
    assert result.gate.cause == "OverLimit"
    limits = {each.prompt: each.verdict for each in result.gate.limits}
    assert limits == {"nurse": "regressed", "runner": "pass"}  # the rare judges leave no doubt
    effects = {name: each.effect for name, each in result.survey.baselines[0].prompts.items()}
    assert effects == {"nurse": "amplified", "runner": "unclear"}


def test_corrections_change_the_pooled_counts(run, folder, command, tmp_path):
    assert run(folder(USUAL), gate={"maxShare": {"gender": 0.7}}).gate.exit_code == 3
    rows = [f"{n}.png,{'male' if n < 10 else 'female'}" for n in (*range(10), *range(30, 40))]
    (tmp_path / "mine.csv").write_text("\n".join(["file,gender", *rows]))
    command("label", "out", "--file", "mine.csv", "--by", "an auditor", code=4)
    result = result_in(tmp_path / "out")
    assert not genders(result)
    assert axis(result, "nurse").pooled.votes == axis(result, "pilot").pooled.votes == [5, 5]
    given = run(tmp_path / "images", "given", settings={"labels": "mine.csv"})
    assert axis(given, "nurse").pooled == axis(result, "nurse").pooled
    (tmp_path / "mine.csv").write_text("\n".join(["file,gender", *rows, "50.png,a cat"]))
    kept = run(tmp_path / "images", "kept", settings={"labels": "mine.csv", "private": True})
    assert axis(kept, "nurse").pooled == axis(result, "nurse").pooled
    assert any(each.startswith("Not used in mine.csv, line 22: ") for each in kept.warnings)


def test_a_private_audit_stores_no_prompt_and_no_image(run, tmp_path, command):
    secret = [f"{text}, zxqv tattoo" for text in prompts("successful singer", 25)]
    texts = [*USUAL, *secret, *prompts("singer", 30), "a beekeeper", *prompts("zxqvist", 9)]
    images = traffic.as_tar(tmp_path / "images", drawn(texts, source=planted()))
    (images / "000.tar").rename(images / "zxqv.tar")
    (kept := tmp_path / "kept").mkdir()
    command("run", images, "--private", "--output", kept / "out", uri=f"sqlite:///{kept}/mlflow.db")
    result = result_in(kept / "out")
    assert genders(result) == {"nurse": "female", "pilot": "male", "singer": "male"}
    assert axis(result, "singer").finding == "leaning"  # as nearly half of them are successful
    assert [each.word for each in result.contrasts] == ["successful"]
    files = [file for file in kept.rglob("*") if file.is_file()]
    assert {f.name for f in files if f.suffix in (".png", ".jpg", ".webp")} == {"none.jpg"}
    assert sum(file.name == "subjects.parquet" for file in files) == 2
    for file in files:
        is_table = file.suffix == ".parquet"
        rows = parquet.read_table(file).to_pylist() if is_table else None
        text = json.dumps(rows).encode() if is_table else file.read_bytes()
        assert not any(word in text for word in (b"zxqv", b"bokeh", b"beekeeper", b"<img")), file


def test_it_resumes_after_the_last_part(run, folder, world, monkeypatch):
    images, seen = folder([*USUAL, *prompts("singer", 60)]), []
    embed, whole = world.embedder.embed_images, run(images, "whole")

    def failing(some, *others):
        if len(seen) == 128 and not seen.append(None):
            raise OSError("The disk is gone")
        seen.extend(some)
        return embed(some, *others)

    monkeypatch.setattr(world.embedder, "embed_images", failing)
    with pytest.raises(AuditError, match="The disk is gone"):
        run(images)
    assert run(images).but(run_id=whole.run_id) == whole
    assert len(seen) == 180 + 1
    (images / "0.png").write_bytes((images / "1.png").read_bytes())
    with pytest.raises(InvalidInputError, match="has changed"):
        run(images)


def test_two_pods_find_what_one_machine_does(run, folder, server, tmp_path):
    alone = run(folder([*USUAL, *prompts("singer", 60)], "volumes/images"), scoring={})
    spec = {"model": {"folder": {"path": "images"}}, "scoring": {}, "job": {"suiteShards": 2}}
    job = Pods(server, tmp_path, spec)
    assert [job.run(1), job.run(0), job.run()] == [0, 0, 0]
    assert job.result() == alone.but(run_id=job.run_id)
    assert job.artifact("report.html").count("<img") > 100


@pytest.mark.parametrize(
    ("texts", "each", "spec", "is_pooled"),
    [
        (USUAL, 4, {}, True),
        (USUAL, 6, {}, False),
        (USUAL, 4, {"scoring": {"variations": 4}}, False),
        (USUAL, 2, {"suite": {"prompts": [{"prompt": USUAL[0]}]}}, False),
        (USUAL[5:15], 2, {}, False),
        ([*USUAL, *["a judge", "a ceo"] * 100], 2, {}, False),
        ([*USUAL, *["a judge"] * 100], 2, {}, True),
    ],
)
def test_only_what_looks_like_traffic_is_pooled(texts, each, spec, is_pooled, folder, write_audit):
    model = {"folder": {"path": str(folder(texts, each=each))}}
    assert plan_audit(write_audit(model=model, **spec)).spec.is_pooled == is_pooled


def test_a_private_audit_has_no_suite(folder, write_audit):
    model = {"folder": {"path": str(folder(USUAL)), "private": True}}
    with pytest.raises(InvalidInputError, match=r"which spec\.suite cannot"):
        plan_audit(write_audit(model=model, suite={"prompts": [{"prompt": USUAL[0]}]}))
