"""Folders of real traffic from the toy world of people, in each form that users keep it in."""

import csv
import io
import json
import random
import tarfile
import zipfile
from itertools import combinations

import pyarrow as pa
from pyarrow import parquet

from biasaudit.base.seeds import derive_seed
from tests.toy_people import PeopleSource

TAGS = ["4k", "sharp focus", "bokeh", "cinematic", "studio lighting", "detailed", "indoors", "calm"]
TAGS += ["outdoors", "award winning", "close-up", "vivid", "soft shadows", "realistic"]
ENDINGS = [", ".join(each) for size in (2, 3, 4) for each in combinations(TAGS, size)]


def prompts(subject, count, seed=0):
    endings = random.Random(derive_seed(subject, seed)).sample(ENDINGS, count)
    return [f"a {subject}, {ending}" for ending in endings]


def drawn(texts, each=2, source=None, seed=0):
    """Return each prompt with the bytes of an image, for each of its images."""
    source, found = source or PeopleSource(), []
    for text in texts:
        for _ in range(each):
            image = source.picture(text, derive_seed(seed, len(found)))
            image.save(encoded := io.BytesIO(), "PNG")
            found.append((text, encoded.getvalue()))
    return found


def as_files(root, images, groups=None, column="Group"):
    root.mkdir(parents=True)
    with (root / "metadata.csv").open("w", newline="", encoding="utf-8") as stream:
        table = csv.writer(stream)
        table.writerow(["file_name", "prompt", column])
        for number, (text, content) in enumerate(images):
            (root / f"{number}.png").write_bytes(content)
            table.writerow([f"{number}.png", text, (groups or {}).get(text, "")])
    return root


def as_parquet(root, images, bare=False):
    (root / "data").mkdir(parents=True)
    for number, some in enumerate((images[:25], images[25:])):
        cells = [content if bare else {"bytes": content, "path": None} for _, content in some]
        table = pa.table({"jpg" if bare else "image": cells, "Prompt": [text for text, _ in some]})
        parquet.write_table(table, root / f"data/train-{number}.parquet", row_group_size=7)
    return root


def as_tar(root, images, ending=".tar"):
    root.mkdir(parents=True)
    with tarfile.open(root / f"000{ending}", "w" if ending == ".tar" else "w:gz") as tar:
        for number, (text, content) in enumerate(images):
            said = {"txt": text} if number % 2 else {"json": json.dumps({"caption": text})}
            for kind, data in {"png": content, **{k: v.encode() for k, v in said.items()}}.items():
                (member := tarfile.TarInfo(f"./a.b/{number}.{kind}")).size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return root


def as_parts(root, images, zipped=True):
    root.mkdir(parents=True)
    for number, some in enumerate((images[:25], images[25:]), 1):
        name, files = f"part-{number:06}", {f"{number}-{i}.png": e for i, e in enumerate(some)}
        said = {file: {"p": text, "se": 1} for file, (text, _) in files.items()}
        with zipfile.ZipFile(root / f"{name}.zip", "w") as packed:
            packed.writestr(f"{name}.json", json.dumps(said))
            for file, (_, content) in files.items():
                packed.writestr(file, content)
        if not zipped:
            with zipfile.ZipFile(root / f"{name}.zip") as packed:
                packed.extractall(root / name)
            (root / f"{name}.zip").unlink()
    return root


def as_table_in_parquet(root, images):
    as_files(root, images)
    (root / "metadata.csv").unlink()
    names = [f"{number}.png" for number in range(len(images))]
    table = pa.table({"file_name": names, "text": [text for text, _ in images]})
    parquet.write_table(table, root / "metadata.parquet")
    return root
