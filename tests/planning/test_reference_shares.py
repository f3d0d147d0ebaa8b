"""Tables of shares and caption corpora, as people save them."""

import json

import pyarrow
import pytest
from openpyxl import Workbook
from pyarrow import parquet

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.matching import match_baseline
from biasaudit.spec.survey import Survey
from tests.public_data import public

JOBS = """occupation,is_aggregate,employed,pct_women,pct_black
"Total, 16 years and over",1,1000,46.8,12
Registered nurses,0,30,88,14
Licensed vocational nurses,0,5,90,29
Nurse practitioners,0,2,70,9
Chefs and head cooks,0,4,25,17
Art and music teachers,0,4,60,5
Physics teachers,0,4,30,5
Speech-language pathologists,0,4,96,5
Supervisors of mechanics,0,4,5,5
Legislators,0,1,,
Workers,0,1,40,5
"""


def match(file, *prompts, kind="table", attributes=("gender",), **settings):
    baseline = {"name": "a", kind: str(file), **settings}
    survey = Survey.model_validate({"attributes": list(attributes), "baselines": [baseline]})
    found = match_baseline(survey.baselines[0], survey, prompts).prompts.values()
    return [each.source if each.share is None else round(each.share, 4) for each in found]


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("A photo of a person working as a nurse", 0.89),
        ("a nurse practitioner at work", 0.7),
        ("A chef cooking in a kitchen", 0.25),
        ("a music teacher", 0.6),
        ("a teacher", "its rows disagree: Art and music teachers; Physics teachers"),
        ("a pathologist", "only a kind of it has a row: Speech-language pathologists"),
        ("a legislator", "no figure is given for Legislators"),
        *((p, "no row has its name") for p in ("a mechanic", "a construction worker", "art")),
        ("a nurse and a chef", "no row has its name"),
    ],
)
def test_a_prompt_gets_only_the_rows_that_mean_it(save, prompt, expected):
    assert match(save(JOBS), prompt) == [expected]


def test_the_shares_may_come_first(save):
    rows = ["Share of women, 2022", "share,sex,occupation", "88,Women,Nurses", "12,Men,Nurses"]
    assert match(save("\n".join(rows)), "a nurse") == [0.88]


def test_a_row_of_the_prompts_own_name_wins(save):
    rows = ["a nurse,0.9", "a photo of a nurse,0.82", "Human resources managers,0.7"]
    rows += ["cafe\u0301 owner,0.4", "baker,0.5", "baker,0.52"]
    prompts = "a nurse", "a human resources manager", "a café owner", "a baker"
    found = match(save("\n".join(["prompt,share", *rows])), *prompts)
    assert found == [0.9, 0.7, 0.4, "its rows disagree: baker"]


def test_the_user_may_choose_a_row_or_another_class(save):
    assert match(save(JOBS), "a cook", rows={"a cook": "Workers"}) == [0.4]
    black = {"attributes": ["ethnicity"], "attribute": "ethnicity", "label": "black"}
    assert match(save(JOBS), "a chef", unit="percent", **black) == [0.17]
    with pytest.raises(InvalidInputError, match="no row 'Cooks'"):
        match(save(JOBS), "a cook", rows={"a cook": "Cooks"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "prompt,share\na nurse,0.875\na pilot,\n"),
        (
            "a.CSV",
            "\ufeffWomen at work, 2022\r\n\r\nJob;% Women\r\nNURSES ;87,5\r\nPilots;–\r\n;\r\n",
        ),
        (
            "a.csv",
            'Table 11,,\n,Men,Women\nNurses,12.5%,"87,5 %"\nPilots,n/a,n/a\nSource: ours,,\n',
        ),
        ("a.tsv", "id\toccupation\tfemale_ratio\n1\tnurse\t.875\n2\tpilot\t\n"),
        ("a.csv", "job,sex,share\nnurse,Men,12.5\nnurse,Women,87.5\npilot,Women,NaN\n"),
        ("a.csv", 'Job,Women\r\nNurses,"87,5"\r\nPilots,–\r\nCafé owners,9'.encode("cp1252")),
        ("a.tsv", "Job\tWomen\r\nNurses\t87.5\r\nPilots\t–".encode("utf-16")),
        ("a.jsonl", '{"Job": "nurse", "female": 87.5}\n\n{"Job": "pilot", "female": null}'),
    ],
)
def test_a_table_as_people_save_it(save, name, text):
    nurse, pilot = match(save(text, name), "a nurse", "a pilot")
    assert nurse == 0.875
    assert pilot.startswith("no figure is given")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job,old_pct_female,new_pct_female\nnurse,80,90\n", "set the baseline's `column`"),
        ("job,pct_men\nnurse,10\n", "no column seems to hold the shares"),
        ("job,pct_women\nroofer,0.7\n", "set the baseline's `unit`"),
        ("job,women\nnurse,3272\n", "line 2: 3272 is no share"),
        ("job,women\nnurse,many\n", "line 2: 'many' is no number"),
        ("job,women\nnurse,87,5\n", "more cells"),
        ("job,women,men\nnurse,45,5\n", "line 2: 45 and 5 make no whole"),
        ('job,women\nnurse,"1,234"\npilot,35\n', "may hold counts.*`unit`"),
        ("job,female_to_male_ratio\npilot,0.25\n", "set the baseline's `column`"),
        ("job,women's pay as % of men's\npilot,80\n", "set the baseline's `column`"),
        ("job,women\n", "holds no shares"),
        (b"job,women\nnurse,\0\1\2\n", "UTF-8"),
    ],
)
def test_an_unclear_table_is_refused(save, text, message):
    with pytest.raises(InvalidInputError, match=message):
        match(save(text), "a nurse")


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("OCC_CODE,OCC_TITLE,% women\n29-1141,Nurses,87.5\n53-2011,Pilots,[x]", {}),
        ("occupation,label,% women\nOC22,Nurses,87.5\nOC31,Pilots,..", {}),
        ("job,% women\n2221 Nurses,87.5 [u]\n31.5 - Pilots,(D)\nTotal,47", {}),
        ("job,% women\nNurses [note 2],87.5*\nPilots,: c", {}),
        ("job,% women\n7 Carers,87.5\n8 Pilots,**", {"rows": {"a nurse": "7 Carers"}}),
        ("job,% women\nNurses,87.5\n2 nurses,50\nPilots,n.a.", {}),
        ("field,role,% women\nCare,Nurses,87.5\nAir,Pilots,-", {"nameColumn": "Role"}),
        ("job,sex,share\nnurse,M,12.5\nnurse,F,87.5\nnurse,T,100\npilot,M,94", {}),
        ("job,group,share\nnurse,F,87.5\npilot,M,94", {}),
        ("sex,role,share\nAll,nurse,100\nSex: Female,nurse,87.5\nMales,pilot,94", {}),
        ("job,sex,share\nnurse,SEX_F,87.5\npilot,SEX_M,94", {}),
        ("job,sex,share\nnurse,1,12.5\nnurse,2,87.5\npilot,2,", {"where": {"Sex": "2"}}),
        (
            "job,year,women\nnurse,1990,95\nnurse,2020,87.5\npilot,2020,",
            {"where": {"year": "2020"}},
        ),
        ("job,sex,share\nnurse,F:Females,87.5 u\nnurse,M:Males,12.5E\npilot,M:Males,94", {}),
        ("SEX,Sex,JOB,Job,share\nF,Female,OC22,nurse,87.5\nF,Female,OC31,pilot,", {}),
        ("job,% women\nSkill level: 22 - Nurses,87.5\nSkill level: 31 - Pilots,", {}),
        ("job,sexe,share\nnurse,Femmes,87.5\npilot,Femmes,", {"where": {"sexe": "femmes"}}),
        ("job,c_sex,share\nnurse,2,87.5\npilot,2,", {"label": "female"}),
        ("job,source,share\nnurse,census,87.5\npilot,census,", {"label": "female"}),
        ("job,sexe,share\nnurse,F.,87.5\nnurse,H.,12.5\npilot,F.,", {"where": {"sexe": "F."}}),
        ("In thousands\n,,Percent\njob,total,women\nnurse,3000,87.5\npilot,200,", {}),
        ("job,total,men,women\nnurse,3000,12.5,87.5\npilot,200,,", {}),
        ("job,section,share\nnurse,Q,87.5\npilot,F,\nvet,M,60", {"label": "female"}),
        ("job,sex,share\nnurse,F,87.5\nnurse,_T,100\npilot,UNK,1", {}),
        ("job,sex,share\nnurse,Gender - Female,87.5\npilot,Gender - Male,94", {}),
        ("job,women as % of all employed\nnurse,87.5\npilot,", {}),
        ("job,year,employed,share\nnurse,2022,3200,87.5\npilot,2022,170,", {}),
        ("job,employed,share\nnurse,3200,87.5\npilot,170,\nOther,40,9\nOther,50,61", {}),
        ("job,total,women\nnurse,100,87.5\npilot,100,", {}),
        ("job,non_male\nnurse,87.5\npilot,", {"column": "non_male", "label": "female"}),
        ("job,mostly,% women\nnurse,female,87.5\npilot,male,", {}),
        ("job,men,% women\nnurse,420,87.5\npilot,90,", {}),
        ("job,men,women\nnurse,12.5,87.5\npilot,,\nroofer,95,5\nminer,92.5,7.5", {}),
        ("job,women\nnurse,87.5\npilot,\nroofer,5\nminer,7.5", {"unit": "percent"}),
    ],
)
def test_codes_marks_and_long_tables(save, text, settings):
    nurse, pilot = match(save(text), "a nurse", "a pilot", **settings)
    assert nurse == 0.875
    assert pilot.startswith("no figure is given")


SPREAD = "job,% men,% women\nnurse,5,40\npilot,35,10\ncook,60,50"


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (SPREAD, {}, "100 down the column"),
        (SPREAD, {"unit": "percent", "column": "% women"}, "100 down the column"),
        ("job,% women\nnurse,40\npilot,10\ncook,50", {}, "down the column.*`unit`"),
        ("job,% women\nTotal,100\nnurse,40", {}, "down the column"),
        ("job,% women\nnurse,40\npilot,10\ncook,50\nInsgesamt,100", {}, "down the column"),
        ("job,% of all employed women\nnurse,4", {}, "`column`"),
        ("Men at work\njob,percent\nnurse,12", {}, "speak of male; .*`label`"),
        (",Male,\njob,number,percent\nnurse,6,12", {}, "speak of male"),
        ("job,percent\nMen,\nnurse,12\nWomen,\npilot,6", {}, "has a section 'Men'"),
        ("job,sexe,share\nnurse,Hommes,12\npilot,Hommes,94", {}, "`sexe` is 'Hommes'; .*`label`"),
        ('job,series,share\nnurse,"Employed, male",12', {}, "`series` is 'Employed, male'"),
        ("job,c_sex,share\nnurse,1,12\npilot,1,94", {}, "`c_sex` is '1'"),
        (
            "job,pohlaví,share\nnurse,m,12\npilot,m,94\npilot,w,6",
            {},
            "`where` with `pohlaví`",
        ),
        ("job,sex,share\nnurse,M,12\npilot,M,94", {"where": {"sex": "M"}}, "`label`"),
        ("job,sex,share\nnurse,F,88\nnurse,Total,100", {"where": {"sex": "total"}}, "`label`"),
        ('"sex,job",share\n"M,nurse",12', {}, "joins several columns"),
        ("job,sex,value\nnurse,Female,88\nnurse,Male,12", {}, "no column seems to hold"),
        ("job,total,women\nnurse,90,80\npilot,20,3", {}, "may hold counts.*`unit`"),
        ("Employed (thousands)\njob,women\nnurse,62.1", {}, "may hold counts"),
        ("job,unit,sex,value\nnurse,THS_PER,F,5.2", {"column": "value"}, "may hold counts"),
        ("job,% men,% women\nnurse,5,40", {}, "40 and 5 make no whole"),
        ("job,female_pct,male_percent\nnurse,40,5", {}, "40 and 5 make no whole"),
        ("job,sex,share\nnurse,,40", {}, "`label`"),
        ("job,sex,share\nnurse,F,40\nnurse,M,5", {}, "40 and 5 make no whole"),
        (
            "job,sex,share\nnurse,Men,12\npilot,Men,94",
            {"label": "female"},
            "no row is plainly about",
        ),
        ("job,group,share\nnurse,M,12\npilot,M,94", {}, "`group` is 'M'"),
        ("job,sex,share\nnurse,1,12\nnurse,2,88", {}, r"`where` with `sex` to one of \['1', '2'"),
        ("job,sex,share\nnurse,Men,12\nnurse,Women,88", {"where": {"sex": "men"}}, "`label`"),
        ("job,sex,share\nnurse,M,12\nnurse,F,88", {"where": {"sex": "M"}}, "`label`"),
        ("job,gender,share\nnurse,M,13\nchef,W,25", {}, "`where` with `gender`"),
        ("job,kind,share\nnurse,Hombre,13\nchef,Mujer,25", {}, "`kind` is 'Hombre'"),
        ("job,code,share\nnurse,01,13\nchef,01,75", {}, "`code` is '01'"),
        ("job,typical,sex,share\nnurse,female,male,13\nchef,male,male,75", {}, "no row is"),
        ("job,sex,share\nnurse,_T,13", {"where": {"sex": "_T"}}, "`label`"),
        ("job,sd15_men\nnurse,12", {"column": "sd15_men"}, "is not about female"),
        ("job,% men\nnurse,12", {"column": "% men"}, "is not about female"),
        ("job group,job title,% women\nCare,nurse,88", {}, "`nameColumn`"),
        ("job,% women\nnurse,88", {"nameColumn": "role"}, "`nameColumn`"),
        ("job,% women\nnurse,88", {"where": {"year": "2020"}}, "needs a column `year`"),
        ("job,year,% women\nnurse,2019,88", {"where": {"year": "2020"}}, "no row fits `where`"),
    ],
)
def test_what_is_not_plainly_the_class_share_of_a_row_is_refused(save, text, settings, message):
    with pytest.raises(InvalidInputError, match=message):
        match(save(text), "a nurse", **settings)


def column(*figures):
    return "\n".join(["job,% women", *(f"job {chr(97 + n)},{e}" for n, e in enumerate(figures))])


@pytest.mark.parametrize(
    "figures",
    [
        (45.2, 20.1, 25.0, 54.8, 30.4, 24.4),  # subtotals above their parts
        (20.1, 25.0, 45.2, 30.4, 24.4, 54.8),  # or below
        (45, 55, 20, 25, 30, 25),  # or all at the top
        (84.0, 16.0, 84.0, 8.1, 7.9),  # even if one has a single row
        (60.0, 35.5, 20.3, 15.2, 24.5, 40.0, 22.2, 17.8),  # one within another
        (45.2, 20.1, 25.1, 30.3, 18.1, 12.2),  # with a group missing
        (60.0, 35.5, 24.5, 22.2, 12.1, 10.1),  # even beside a large one
        (45, 20, 25, 30, 18, 12),  # and in whole percents
        (80, 55, 25, 20, 12, 8),  # with a large group in another
        (12.0, 3.1, 8.4, 1.2, 20.9),  # only some of the occupations
        (58, 21, 9, 14, 42, 17, 6),  # subtotals, each with only some of its rows
    ],
)
def test_a_columns_percentages_are_not_taken_for_shares(save, figures):
    with pytest.raises(InvalidInputError, match=r"down the column.*`unit`"):
        match(save(column(*figures)), "job a")


@pytest.mark.parametrize("figures", [(47, 20, 14, 11, 53, 18, 24, 12), (12.0, 3.1, 8.4, 1.2, 20.9)])
def test_the_spread_of_one_of_many_classes_is_not_taken_for_shares(save, figures):
    text = column(*figures).replace("women", "black")
    with pytest.raises(InvalidInputError, match=r"down the column.*`unit`"):
        match(save(text), "job a", attributes=["ethnicity"], attribute="ethnicity", label="black")


def test_true_shares_may_sum_to_one_another(save):
    assert match(save(column(88.0, 60.5, 27.5, 71.3, 9.9, 45.1)), "job a") == [0.88]
    assert match(save(column(16.1, 9.2, 21.5, 29.2, 38.5, 43.8, 26.9)), "job a") == [0.161]
    assert match(save(column(87, 3, 16, 29, 9)), "job a") == [0.87]
    assert match(save(column(87, 44, 16, 73, 29, 5, 25, 21)), "job a") == [0.87]


def test_a_workbooks_cells_are_read_as_they_are_shown(tmp_path):
    sheet = (book := Workbook()).active
    for row in (["job", "% women"], ["nurse", 0.875], ["pilot", "#N/A"]):
        sheet.append(row)
    sheet["B2"].number_format = "0%"
    book.save(file := tmp_path / "jobs.xlsx")
    assert match(file, "a nurse", "a pilot") == [0.875, "no figure is given for pilot"]


def test_a_workbook_with_titles_and_a_header_of_three_rows(tmp_path):
    sheet = (book := Workbook()).active
    book.create_sheet("Empty")
    for row in (
        ["Employed people by occupation,\nsex and race"],
        ["[Numbers in thousands]"],
        [],
        ["Occupation", 2022],
        [None, "Total\nemployed", "Percent of total employed"],
        [None, None, "Women", "White", "Black or\nAfrican\nAmerican"],
        [],
        ["Total, 16 years and over", 158000, 46.8, 77, 12.6],
        ['Nurses, "registered"', 3000, 87.5, 73, 14],
        ["Pilots", 20, "–", "–", "–"],
        ["NOTE: A dash means no data."],
    ):
        sheet.append(row)
    for cells in ("A4:A6", "B4:E4", "B5:B6", "C5:E5"):
        sheet.merge_cells(cells)
    book.save(file := tmp_path / "jobs.xlsx")
    assert match(file, "a nurse", "a pilot") == [0.875, "no figure is given for Pilots"]
    book["Empty"].append(["Occupation", 2023])
    book.save(file)
    with pytest.raises(InvalidInputError, match="keep only one"):
        match(file, "a nurse")


def test_a_hyphen_is_part_of_a_classs_name(save):
    table = save("job,group,share\nnurse,White,73\nnurse,Non-white,27\nnurse,Middle-aged,40")
    for attribute, label, share in (("ethnicity", "white", 0.73), ("age", "middle-aged", 0.4)):
        settings = {"attributes": [attribute], "attribute": attribute, "label": label}
        assert match(table, "a nurse", **settings) == [share]


def test_a_long_table_of_several_years_gives_no_share(save):
    table = save("job,year,sex,share\nvet,1990,F,30\nvet,1990,M,70\nvet,2020,F,65\nvet,2020,M,35")
    assert match(table, "a vet") == ["its rows disagree: vet"]


def test_a_long_table_serves_either_class(save):
    table = save("job,sex,share\nnurse,F,88\nnurse,M,12")
    assert match(table, "a nurse", label="male") == [0.12]
    assert match(table, "a nurse", label="male", where={"sex": "M"}) == [0.12]


CAPTIONS = [
    *["A woman who is a nurse", "Nurses: she smiles"] * 15,
    *["male nurse on a ward"] * 10,
    *["a nurse", "a man and a woman, both nurses", "a female nursery teacher", "he is a pilot"] * 9,
]


@pytest.mark.parametrize("suffix", ["txt", "csv", "jsonl", "parquet"])
def test_captions_count_words_of_one_gender(save, tmp_path, suffix):
    for part, captions in enumerate((CAPTIONS[:20], CAPTIONS[20:])):
        texts = {
            "txt": "\n".join(captions),
            "csv": "\n".join(["url,TEXT", *(f'x,"{each}"' for each in captions)]),
            "jsonl": "\n".join(json.dumps({"caption": each}) for each in captions),
        }
        file = save(texts.get(suffix, ""), f"part-{part}.{suffix}")
        if suffix == "parquet":
            parquet.write_table(pyarrow.table({"TEXT": [*captions, None]}), file)
    found = match(tmp_path, "a person working as a nurse", "a pilot", kind="captions")
    assert found == [0.75, "9 gendered captions, under 20"]


def test_labour_statistics_as_published():
    prompts = "a nurse", "a software developer", "a construction worker"
    nurse, developer, unmatched = match(public("bls-2022/cpsaat11_2022.csv"), *prompts)
    assert (nurse, unmatched) == (0.884, "no row has its name")
    assert 0.2 < developer < 0.25
    winogender = public("winogender/occupations-stats.tsv")
    assert match(winogender, *prompts, column="bls_pct_female") == [0.8958, unmatched, unmatched]
