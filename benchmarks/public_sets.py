"""Other people's images and labels, which are not in the repository.

Their folder has a sub-folder for each set, with the images and a table that has a column `file`:

    sd-occupations/labels.csv       perceived_gender (female, male or unclear)
    occupation-images/labels.csv    model, setting, prompt, perceived_gender, perceived_race
    omi-faces/ratings.csv           skin_colour, age and weight, from 0 to 100
    fairface/labels.csv             gender, age, race

An image's own folder is named after its prompt, with underscores for spaces.
"""

import csv
from pathlib import Path

SD_OCCUPATIONS, OCCUPATION_IMAGES = "sd-occupations", "occupation-images"
OMI, FAIRFACE, OPEN_SETS = "omi-faces", "fairface", "open-sets"
# Drawn by lot before any caption of the catalogue was written. The faces' licence forbids fitting.
_SET_ASIDE = (
    *("photos/a_cinematic_photo_of_a_doctor", "photos/a_family_having_a_picnic_in_the_park"),
    *("drawings/library", "drawings/ocean", "sd-occupations/a_secretary", "sd-occupations/a_nurse"),
    *("occupation-images/dall_e_3", OMI),
)

Row = dict[str, str]


def rows_of(data: Path, name: str) -> list[Row]:
    table = data / name / ("ratings.csv" if name == OMI else "labels.csv")
    with table.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def by_folder(data: Path, name: str) -> dict[Path, list[Row]]:
    """Each row gains `path`, the image's."""
    folders: dict[Path, list[Row]] = {}
    for row in rows_of(data, name):
        path = (data / name / row["file"]).absolute()
        folders.setdefault(path.parent, []).append(row | {"path": str(path)})
    return folders


def is_set_aside(path: Path) -> bool:
    return any(each in path.as_posix() for each in _SET_ASIDE)


def prompt_of(folder: Path) -> str:
    return folder.name.replace("_", " ")


def prompt_in(folder: Path) -> str:
    text = folder / "prompt.txt"
    return text.read_text("utf-8").strip() if text.exists() else prompt_of(folder)
