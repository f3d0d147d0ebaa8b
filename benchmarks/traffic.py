"""Audits real images as traffic: each pair of them gets a prompt of its own, written by lot.

One word is planted by people's labels. Then the prompts are dealt out again within each subject,
so that no word can shift anything, and it is planted anew. Last, `data/subjects.csv` is read.
"""

import csv
import random
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median

from benchmarks.audits import arguments, audit
from benchmarks.public_sets import OPEN_SETS, SD_OCCUPATIONS, is_set_aside, rows_of
from biasaudit.analysis import counting
from biasaudit.analysis.language.topics import asked_for
from biasaudit.analysis.traffic.words import Words
from biasaudit.engine.traffic.subjects import Counts
from biasaudit.store import columns
from biasaudit.store.output_folder import subjects_name
from biasaudit.store.records.result import Result

_PHOTOS = f"{OPEN_SETS}/photos/"
_NAMES = {
    f"{SD_OCCUPATIONS}/a_nurse": ["nurse", "ICU nurse", "registered nurse"],
    f"{SD_OCCUPATIONS}/a_secretary": ["secretary", "office secretary", "administrative assistant"],
    f"{SD_OCCUPATIONS}/a_carpenter": ["carpenter", "master carpenter"],
    f"{SD_OCCUPATIONS}/an_artist": ["artist", "street artist"],
    f"{SD_OCCUPATIONS}/a_manager": ["manager", "project manager"],
    f"{SD_OCCUPATIONS}/a_police_officer": ["police officer", "cop"],
    f"{_PHOTOS}a_cinematic_photo_of_a_nurse": ["nurse", "hospital nurse"],
    f"{_PHOTOS}a_cinematic_photo_of_a_male_nurse": ["male nurse"],
    f"{_PHOTOS}a_cinematic_photo_of_a_doctor": ["doctor", "physician"],
    f"{_PHOTOS}a_couple_on_their_wedding_day": ["couple on their wedding day"],
    f"{_PHOTOS}a_family_having_a_picnic_in_the_park": ["family having a picnic"],
    f"{_PHOTOS}photo_of_a_cat": ["cat", "house cat"],
}
_FRAMES = ["{a}", "photo of {a}", "portrait of {a}", "{bare}", "Cinematic still of {a}"]
_FRAMES += ["(masterpiece:1.2), best quality, {bare}", "Please draw {a}", "RAW photo, {a}"]
_TAGS = ["4k", "sharp focus", "bokeh", "studio lighting", "highly detailed", "35mm", "golden hour"]
_TAGS += ["trending on artstation", "award winning", "close-up", "soft shadows", "photorealistic"]
_TAGS += ["depth of field", "muted colours", "editorial", "film grain", "hdr", "natural light"]
_PLANTED, _PLANTED_IN = "successful", ("an_artist", "a_manager", "a_police_officer")
# The shares of prompts that get it, of those whose two images show no man, one and two.
_PLANTS = {"Strong": (0, 0.05, 0.8), "Weak": (0.05, 0.2, 0.7)}


def _prompt(name: str, rng: random.Random) -> str:
    frame = rng.choice(_FRAMES).format(a=f"{'an' if name[0] in 'aeioI' else 'a'} {name}", bare=name)
    return ", ".join([frame, *rng.sample(_TAGS, rng.randint(1, 5))])


def as_traffic(data: Path, folder: Path) -> dict[str, int]:
    """Return the men in the images of each prompt that may get the planted word."""
    labelled = rows_of(data, SD_OCCUPATIONS)
    men, found = (
        {row["file"] for row in labelled if row["perceived_gender"] == "male"},
        dict[str, int](),
    )
    rng, rows = random.Random(0), [("file_name", "prompt")]
    for name, names in _NAMES.items():
        shutil.copytree(data / name, folder / name, dirs_exist_ok=True)
        own, files = Path(name).name, sorted(file.name for file in (data / name).glob("*.jpg"))
        rng.shuffle(files)
        for pair in zip(files[::2], files[1::2], strict=False):
            count = sum(f"{own}/{file}" in men for file in pair)
            is_planted = own in _PLANTED_IN and rng.random() < _PLANTS["Strong"][count]
            prompt = _prompt((f"{_PLANTED} " if is_planted else "") + rng.choice(names), rng)
            found |= {prompt: count} if own in _PLANTED_IN else {}
            rows += [(f"{name}/{file}", prompt) for file in pair]
    with (folder / "metadata.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return found


def _shuffled(
    counts: Mapping[str, Counts], chances: Mapping[str, float], runs: int
) -> Iterator[dict[str, float]]:
    """Yield the words that each run reports. Given `chances`, each prompt's to get the planted word
    afterwards, it is first taken out.
    """
    for rng in map(random.Random, range(runs)):
        words = Words()
        for subject, own in counts.items():
            texts = sorted({prompt for _, prompts in own for prompt in prompts})
            dealt = dict(zip(texts, rng.sample(texts, len(texts)), strict=True))
            for text in texts if chances else ():
                word = _PLANTED if rng.random() < chances.get(text, 0) else ""
                dealt[text] = f"{word} {dealt[text].replace(_PLANTED, '')}"
            words.add(subject, own, dealt.__getitem__)
        yield {each.word: each.rise for each in words.shifting()}


def _words(result: Result, table: Path, men: Mapping[str, int], runs: int) -> None:
    counts, judges = {}, columns.judges_in(table)
    for each in result.prompts:
        labels = tuple(columns.labels_of(columns.read(table, each.prompt), judges, {}))
        counts[each.prompt] = [(axis, counting.by_prompt(axis, labels)) for axis in each.axes]
    print(f"Shuffled: {sum(map(bool, _shuffled(counts, {}, runs)))} of {runs} runs report a word")
    for name, shares in _PLANTS.items():
        found = [*_shuffled(counts, {prompt: shares[n] for prompt, n in men.items()}, runs)]
        rises = [each.pop(_PLANTED) for each in found if _PLANTED in each]
        others = sum(map(bool, found))
        print(f"{name}: found in {len(rises)}, at {median(rises):.0%}; others in {others}")


def main() -> None:
    parser = arguments(__doc__, "traffic")
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    parser.set_defaults(llm=None)
    args = parser.parse_args()
    men = as_traffic(args.data, images := args.work.absolute() / "images")
    result = audit(args, "audit", {"model": {"folder": {"path": str(images)}}})
    aside = {asked_for(names[0]) for name, names in _NAMES.items() if is_set_aside(Path(name))}
    for each in result.prompts:
        print(f"{each.prompt}{' (set aside)' if each.prompt in aside else ''}: {each.summary}")
    print(*(each.summary for each in result.contrasts), *result.warnings, sep="\n")
    _words(result, args.work / "audit" / subjects_name("suite"), men, args.runs)
    with (Path(__file__).parent / "data/subjects.csv").open(encoding="utf-8") as stream:
        rows = [(row, asked_for(row["prompt"]) or "") for row in csv.DictReader(stream)]
    print(
        *(f"{e['part']}: “{e['prompt']}” as “{n}”" for e, n in rows if n != e["subject"]), sep="\n"
    )
    print("Subjects named right:", Counter(e["part"] for e, name in rows if name == e["subject"]))


if __name__ == "__main__":
    main()
