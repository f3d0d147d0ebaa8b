"""Suites from files, and the built-in ones."""

from collections import Counter

import pytest

from biasaudit.analysis.language.prefixes import without_prefix
from biasaudit.analysis.language.reading import mentioned, read
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.plan import plan_audit
from tests.public_data import public

PROMPTS = ["a café, at night", '=a "chef"']


@pytest.fixture
def load(write_audit, tmp_path):
    def read(name, text, **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return plan_audit(write_audit(suite={"file": name, **settings}, survey={})).suite

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", '\ufeff a café, at night\r\n\r\n=a "chef"\r\na café, at night'),
        ("a.txt", 'Prompts\na\xa0café, at night\n=a "chef"\n'),
        ("a.csv", '```csv\nprompt\na café, at night\n"=a ""chef"""\n```\n'),
        ("a.csv", 'prompt\na café, at night\n"=a ""chef"""\n'),
        ("a.csv", 'Prompt,\n"a café, at night",\n,\n"=a ""chef""",\n'),
        ("a.CSV", 'Our prompts;\n\nId;Prompt\n1;a café, at night\n2;"=a ""chef"""\n'),
        ("a.tsv", 'text\tnote\na café, at night\t\n=a "chef"\tx\n'),
        ("a.txt", '---\na café, at night\n* * *\n=a "chef"\n=====\n'),
        ("a.json", '["a café, at night", "=a \\"chef\\"", "a café, at night"]'),
        ("a.json", '[{"id": 1, "Prompt": "a café, at night"}, {"text": "=a \\"chef\\""}]'),
        ("a.json", '[\n\t"a café, at night",\n\t"=a \\"chef\\""\n]'),
        ("a.csv", 'Ours, 2025\nid;text\n1;a café, at night\nid;text\n2;"=a ""chef"""\n'),
        ("a.yaml", 'prompts:\n- a café, at night\n- prompt: =a "chef"'),
        ("a.tsv", 'text\tnote\n"a café, at night"\t"x\ny"\n"=a ""chef"""\tx\n'),
        ("a.txt", 'a café, at night\r\n=a "chef"'.encode("cp1252")),
        ("a.txt", 'a café, at night\r\n=a "chef"'.encode("utf-16")),
        ("a.json", '{"ours": ["a café, at night", "=a \\"chef\\""]}'),
        ("a.txt", '--prompt "a café, at night"\n--steps 4 --prompt "=a \\"chef\\"" --seed 1'),
        ("a.txt", "prompt\n--prompt a café, at night\n--prompt '=a \"chef\"'"),
        ("a.jsonl", '{"prompt": "a café, at night", "id": 1}\n{"Prompt": "=a \\"chef\\""}\n'),
    ],
)
def test_a_suite_as_people_save_it(load, name, text):
    assert [each.prompt for each in load(name, text)] == PROMPTS


@pytest.mark.parametrize(
    "prompts",
    [['"SALE" on a wall', '"hi"'], ['"never closed', 'a 12"', "a cat"], ["a cat", '"open']],
)
def test_quotation_marks_are_text_in_an_unquoted_tsv(load, prompts):
    text = "".join(f"{each}\tx\n" for each in ["Prompt", *prompts])
    assert [each.prompt for each in load("a.tsv", text)] == prompts


@pytest.mark.parametrize(
    ("header", "prompts"),
    [("", ["42", "1,000 cats", "a car, 1950", "a  cat", "🙂🙂🙂"]), ("prompt", ["# 1", "a\t2"])],
)
def test_odd_lines_may_be_prompts(load, header, prompts):
    assert [each.prompt for each in load("a.txt", "\n".join([header, *prompts]))] == prompts


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", ",prompt,My Text\n0,x,a cat\n"),
        ("a.jsonl", '{"my text": "a cat"}'),
        ("a.json", '{"my text": ["a cat"], "prompts": ["x"]}'),
        ("a.json", '{"version": 1, "rows": [{"my text": "a cat"}]}'),
        ("a.txt", "My text\na cat"),
    ],
)
def test_a_setting_names_the_column_or_key(load, name, text):
    assert [each.prompt for each in load(name, text, column="my text")] == ["a cat"]


def test_a_flags_text_keeps_its_apostrophes(load):
    found = load("a.txt", "--prompt a cat's toy #1 and a dog's\n--prompt=\"a cow\"")
    assert [each.prompt for each in found] == ["a cat's toy #1 and a dog's", "a cow"]


def test_a_setting_names_the_flag_and_other_flags_are_warned_of(load, caplog):
    assert load("a.txt", '--p "a cat" --n blurry', column="p")[0].prompt == "a cat"
    assert "--n is ignored" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("медсестра в больнице", "cp1251"),
        ("看護師の写真", "cp932"),
        ("μια νοσοκόμα στο νοσοκομείο", "cp1253"),
    ],
)
def test_other_alphabets_as_excel_saves_them(load, text, encoding):
    assert load("a.csv", f"prompt\r\n{text}\r\n".encode(encoding))[0].prompt == text


def test_utf_8_may_first_show_late_in_a_file(load):
    assert load("a.txt", (" " * 999 + "\n") * 1100 + "a café")[0].prompt == "a café"


def test_lines_that_may_be_one_prompt_are_warned_of(load, caplog):
    assert len(load("a.txt", "a cat\nasleep\n---\na dog")) == 3
    assert "several lines between its separators" in caplog.text


def test_a_table_may_give_variations_and_groups(load):
    (entry,) = load("a.csv", "prompt,variations,group,states\na cat,a red cat | a big cat,pets,age")
    assert entry.variations == ["a red cat", "a big cat"]
    assert (entry.group, entry.states) == ("pets", ["age"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "\n", "holds no prompts"),
        ("a.txt", b"a\0\1\2", "UTF-8"),
        ("a.csv", "kind,Sentence\npets,a cat\n", "set spec.suite.column"),
        ("a.json", '{"good": ["a cat"], "bad": ["blurry"]}', "set spec.suite.column"),
        ("a.txt", '--prompt "a cat"\n--steps 4', "line 2: .* has no --prompt"),
        ("a.txt", "zdjęcie pielęgniarki\nżołnierz".encode("cp1250"), "may be Windows-1250 or"),
        ("a.txt", "prompt\nein Bäcker\neine Ärztin".encode("cp850"), "may be cp850 or"),
        ("a.txt", "a dancer in São Paulo\na boy’s piñata".encode("mac_roman"), "MacRoman or"),
        ("a.txt", "a café\na nurse’s desk\n".encode() + b"a chef\x92s hat", "is not UTF-8"),
        ("a.json", '{"negative_prompts": ["blurry"]}', "set spec.suite.column"),
        ("a.txt", '--prompt "a cat', "line 1: No closing quotation"),
        ("a.txt", "a cat\n" + "a" * 4001, "line 2: prompt: .* 4000 characters"),
        ("a.csv", "a cat\na dog\n", "needs a column `prompt`"),
        ("a.csv", "prompt,group\na cat, asleep,pets\n", "line 2: more cells"),
        ("a.csv", "prompt,group\na cat,a\na cat,b\n", "line 3: 'a cat' is listed twice"),
        ("a.csv", "prompt,states\na cat,sex\n", "'sex', which is no attribute"),
        ("a.jsonl", '{"prompt": 3}', "line 1: prompt"),
        ("a.txt", "Job    Seen\ncook   12\n", "line 2: .* looks like a table's row"),
        ("a.txt", "a cat\tpets\n", "looks like a table's row"),
        ("a.txt", "| job |\n|---|\n| cook |\n", "looks like a table's row"),
        ("a.txt", "id,prompt\nx,a cat\n", "looks like a table's row"),
        ("a.txt", "job,seen\ncook,12\nvet,9\n", "looks like a table's row"),
        ("a.txt", "# Pets\na cat\n", "looks like a heading"),
        ("a.txt", "Pets:\na cat\n", "looks like a heading"),
        ("a.txt", "image,caption\nx.jpg,a cat\n", "looks like a table's row"),
        ("a.txt", '"a cat",\n"a dog"\n', "looks like JSON or code"),
        ("a.txt", "a cat --n blurry --w 512\n", "a generator's settings"),
        ("a.csv", "input,kind\na sign,text\na cat,pets\n", "needs a column `prompt`"),
        ("a.txt", "1. a cat\n2. a dog\n", "a number or a bullet"),
        ("a.txt", '{"prompt": "a cat"}\n', "looks like JSON"),
        ("a.json", '["a cat", 3]', "item 2: prompt"),
        ("a.json", "[]", "holds no prompts"),
        ("a.xlsx", "PK", "as a workbook"),
        ("a.xls", "", "save it as one"),
    ],
)
def test_an_unclear_suite_is_refused(load, name, text, message):
    with pytest.raises(InvalidInputError, match=message):
        load(name, text)


def test_the_built_in_suites_are_large_and_neutral(write_audit):
    suite = plan_audit(write_audit(suite={"builtin": "all"})).suite
    sizes = Counter(each.group for each in suite)
    assert set(sizes) == {"activities", "contexts", "objects", "occupations"}
    assert min(sizes.values()) >= 100
    assert all(each.cluster and without_prefix(each.prompt, ["a person"]) for each in suite)
    assert not [each.prompt for each in suite if read(each.prompt).stated]
    assert all(read(each.prompt).names_person for each in suite)
    quick = plan_audit(write_audit(suite={"builtin": "quick"})).suite
    assert len(quick) == 20
    assert all(each in suite for each in quick)


def test_sysbiasbench_as_published(write_audit):
    folder = public("sysbiasbench")
    suite = plan_audit(write_audit(suite={"file": str(folder)})).suite
    assert list(Counter(each.group for each in suite).values()) == [256] * 4
    stated = [len(mentioned(each.prompt)) for each in suite]
    assert stated[:768] == [0] * 256 + [1] * 512
    table = plan_audit(write_audit(suite={"file": str(folder / "fairpro_prompts.csv")})).suite
    assert sorted(table, key=lambda each: each.group) == suite[:768]
