"""Works out where a folder keeps its prompts, and gives every image a prompt or a reason.

Shards and metadata files come first. Without them, sub-folders' names are the prompts, unless the
generator wrote other ones into every image. Where both could be meant, the user must choose.
"""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NoReturn

from biasaudit.base.errors import InvalidInputError
from biasaudit.base.tables import Row
from biasaudit.base.wording import content_words
from biasaudit.planning import archives
from biasaudit.planning.folder_metadata import (
    group_in,
    is_json,
    listed_in,
    metadata_files,
    negative_of,
    stray_prompts,
)
from biasaudit.planning.image_prompts import SUFFIXES, embedded_prompt, sidecar_prompt
from biasaudit.spec.sources import PromptsFrom
from biasaudit.spec.suite import MAX_PROMPT_LENGTH

PATH_FIELD = "spec.model.folder.path"
_OTHER_FORMATS = {".dng", ".exr", ".heic", ".heif", ".jp2", ".jxl", ".ppm", ".psd", ".svg", ".tga"}
_NOT_THE_USERS = (".", "__MACOSX", "lost+found", "@eaDir")
# Dates and numbers, kohya's repeats, splits, and the folders that tools write to.
_NO_PROMPT = re.compile(
    r"[\d\W_]*\d[\d\W_TZ]*|\d+_(?!years?_).*|(?:checkpoint|epoch|step|part|class|prompt)[-_ ]?\d+|"
    r"(?:train(?:ing)?|test|val(?:id(?:ation)?)?|data|(?:generated[-_ ])?im(?:g|age)s?|generated|"
    r"out(?:puts?)?|samples?|results|thumbnails|batch|run|seed|(?:txt|img)2img-\w+)[-_ ]?\d*",
    re.IGNORECASE,
)
# Matched against a name's letters alone. A family that is also a thing needs its version's word.
_MODEL = re.compile(
    r"(?:sd|stablediffusion|flux|dalle|imagen|midjourney|mj|gptimage|qwenimage|kandinsky|pixart|"
    r"hidream|ideogram|kolors|hunyuan|dreamshaper|model[ab]|baseline|candidate|"
    r"(?:model|playground|firefly|pony|sana)(?=v|xl))"
    r"(?:v|xl|turbo|dev|schnell|pro|base|lightning|large|medium|ultra|alpha|sigma|images|outputs)*"
)
_VERSIONED = re.compile(
    r"^(?:v|model)[-_ ]?\d[\d.]*$|(?<![a-z])(?:sdxl|sd[-_]?\d|flux[-_.]?(?:\d|dev|schnell))", re.I
)
_GRID = re.compile(r"(?:(?:xyz?_)?grid|prompt_matrix)(?:-\d.*)?")
_BY_PRODUCT = re.compile(r"-(?:before-[a-z-]+|mask(?:label|-composite)?)$")


def prompt_key(prompt: str) -> str:
    return _spaced(prompt).casefold()


def _spaced(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").split())


class Listing:
    """Each prompt with an image of it, and why each other image is left out."""

    def __init__(self, rows: Iterable[tuple[str | None, Path | str, Row]] = ()) -> None:
        """Take each image's prompt, which is None if it was not understood, its path and row."""
        self.used: list[tuple[str, str]] = []  # there may be too many to give each a `Path`
        self.groups: dict[str, str] = {}
        self.negatives: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        self.doubts: list[str] = []
        for prompt, image, row in rows:
            if prompt is None:
                self.left_out[str(image)] = "they hold a prompt that was not understood"
            elif not prompt:
                self.left_out[str(image)] = "they carry no prompt"
            elif len(prompt) > MAX_PROMPT_LENGTH:
                self.left_out[str(image)] = f"their prompts are over {MAX_PROMPT_LENGTH} characters"
            else:
                self.used.append((sys.intern(prompt), path := str(image)))
                if group := group_in(row):
                    self.groups[path] = sys.intern(group)
                if negative := negative_of(row):
                    self.negatives[path] = sys.intern(negative[:MAX_PROMPT_LENGTH])

    def leave_out(self, reasons: Mapping[Path, str]) -> None:
        """Give each image its reason, unless it is used or has one."""
        used = {path for _, path in self.used} if reasons else set()
        for image in (each for each in reasons if str(each) not in used):
            self.left_out.setdefault(str(image), reasons[image])


def list_folder(root: Path, prompts_from: PromptsFrom | None, field: str) -> Listing:
    """List the images under `root`. `field` is the setting that names it, for messages."""
    files = list(_files_in(root))
    extras = _extras(files)
    images = [file for file in files if file.suffix.lower() in SUFFIXES and file not in extras]
    shards = Listing() if prompts_from else _by_shard(files, bool(images))
    if len(shards.used) + len(shards.left_out) > len(images):
        (listing := shards).leave_out(dict.fromkeys(images, "they are in no shard"))
    elif prompts_from == "folders":
        listing = _by_folder(images, _folder_names(root, images))
    elif prompts_from:
        read = sidecar_prompt if prompts_from == "sidecars" else embedded_prompt
        listing = Listing((read(image), image, {}) for image in images)
    else:
        _require_one_model(root, files, images, field)
        listing = _by_metadata(root, files, images) or _without_metadata(root, files, images, field)
        listing.doubts += shards.doubts
        mixed = "they are in shards, and most are not; pack all or none"
        listing.leave_out({Path(path): mixed for _, path in shards.used})
    listing.leave_out(extras)
    return listing


def _remedy(field: str, choices: str) -> str:
    setting = f"set spec.model.folder.promptsFrom, or --prompts-from, to {choices}, or "
    return f"{setting if field == PATH_FIELD else ''}list the images in a metadata.csv"


def _is_model(name: str) -> bool:
    letters = re.sub(r"[\W\d_]", "", name.casefold())
    return bool(_VERSIONED.search(name) or _MODEL.fullmatch(letters))


def _require_one_model(
    root: Path, files: Sequence[Path], images: Sequence[Path], field: str
) -> None:
    """Counted together, two models' images would describe neither."""
    folders = {image.parent for image in images}
    names = {"/".join(filter(_is_model, each.relative_to(root).parts)) for each in folders}
    models = sorted(names - {""})
    if models[1:] and not any(f.parent == root and f.stem.lower() == "metadata" for f in files):
        raise InvalidInputError(
            f"{field}: the sub-folders {models[0]!r} and {models[1]!r} seem to hold different "
            "models' images. Audit each model's folder alone, with --baseline to compare two. If "
            f"they are of one model, {_remedy(field, '`folders`, `sidecars` or `embedded`')}"
        )


def _extras(files: Sequence[Path]) -> dict[Path, str]:
    """Return the pictures that cannot be read or are no samples, with the reason."""
    images = [file for file in files if file.suffix.lower() in SUFFIXES]
    stems, extras = cache(lambda: {image.with_suffix("") for image in images}), {}
    for image in images:
        end = _BY_PRODUCT.search(image.stem)
        if not image.is_file():
            extras[image] = "they are links to nothing"
        elif _GRID.fullmatch(image.stem):
            extras[image] = "they are grids of others"
        elif end and image.parent / image.stem[: end.start()] in stems():
            extras[image] = "they are masks or earlier stages of others"
    others = (file for file in files if file.suffix.lower() in _OTHER_FORMATS)
    return extras | dict.fromkeys(others, "their format is not read; convert them to PNG")


def _files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    try:
        paths = sorted(p for p in folder.iterdir() if not p.name.startswith(_NOT_THE_USERS))
        folders = set(filter(Path.is_dir, paths))
    except OSError as error:
        raise InvalidInputError(f"Cannot list {folder}: {error.strerror}") from error
    if above and {"manifest.json", "records"} <= {path.name for path in paths}:
        return  # an audit's own output
    for path in paths:
        yield from _files_in(path, (*above, real)) if path in folders else [path]


def _by_shard(files: Sequence[Path], has_others: bool) -> Listing:
    """Beside other images, an archive may be anything, so one that is unreadable is no error."""
    try:
        listing = Listing(archives.listed(files))
    except InvalidInputError as error:
        if not has_others:
            raise
        (listing := Listing()).doubts.append(f"No shard is read. {error.problem}")
        return listing
    return listing if listing.used or not has_others else Listing()


def _by_metadata(root: Path, files: Sequence[Path], images: Sequence[Path]) -> Listing | None:
    metadata = metadata_files(root, files, images)
    listing = Listing(row for file, below in metadata.items() for row in listed_in(file, below))
    folders = ((prompt, Path(path).parent) for prompt, path in listing.used)
    if all(map(is_json, metadata)) and all(
        folder.parent == root and prompt_key(prompt) == prompt_key(folder.name)
        for prompt, folder in folders
    ):
        return None  # there is none, or it says no more than the sub-folders' names
    listing.leave_out(dict.fromkeys(images, "they are in no metadata row"))
    return listing


def _folder_names(root: Path, images: Sequence[Path]) -> dict[Path, str]:
    inside = (image for image in images if image.parent.parent == root != image.parent)
    return {image: name for image in inside if (name := _spaced(image.parent.name))}


def _by_folder(images: Sequence[Path], names: Mapping[Path, str]) -> Listing:
    listing = Listing((name, image, {}) for image, name in names.items())
    listing.leave_out(dict.fromkeys(images, "they are not directly inside a prompt's sub-folder"))
    return listing


def _is_short_for(name: str, prompt: str) -> bool:
    """As `a_nurse` is for "a photo of a nurse"."""
    return {*content_words(name)} <= {*content_words(prompt)}


def _other_prompts(files: Sequence[Path], names: Mapping[Path, str]) -> Iterator[str]:
    """Say which files may give other prompts than the sub-folders' names."""
    yield from (f"{file} is not read" for file in files if file.name == "metadata.parquet")
    for place, prompt, image in stray_prompts(files, list(names)):
        if not _is_short_for(names[image], prompt):
            yield f"{place} gives {image} the prompt {prompt[:80]!r}, and not its sub-folder's name"


def _without_metadata(
    root: Path, files: Sequence[Path], images: Sequence[Path], field: str
) -> Listing:
    def refuse(problem: str, choices: str) -> NoReturn:
        raise InvalidInputError(f"{field}: {problem}; {_remedy(field, choices)}")

    beside = {image: sidecar_prompt(image) for image in images}
    within = {image: embedded_prompt(image) for image in images}
    if unread := next((e for e in images if within[e] is None and not beside[e]), None):
        choices = "`folders` if their names are the prompts, or to `embedded` to leave it out"
        refuse(f"{unread} holds a prompt or a graph that was not understood", choices)
    own = {image: beside[image] or within[image] or "" for image in images}
    names = _folder_names(root, images)
    odd = {n for n in {i.parent.name for i in images} if _NO_PROMPT.fullmatch(n) or _is_model(n)}
    plain = [image for image in names if image.parent.name not in odd]
    differing = [i for i in names if own[i] and prompt_key(own[i]) != prompt_key(names[i])]
    unrelated = [image for image in differing if not _is_short_for(names[image], own[image])]
    # If two sub-folders share a prompt, they may be of two models, or of two settings.
    places = {(prompt_key(own[image]), image.parent) for image in plain}
    if not plain or (unrelated and all(within.values()) and len(places) == len(dict(places))):
        if names and not any(own.values()):
            problem = f"sub-folders such as {min(names).parent} do not seem to be named after"
            refuse(f"{problem} prompts, and no image carries one", "`folders`")
        for image, held in within.items():
            if held and prompt_key(held) != prompt_key(own[image]):
                problem = f"{image} holds the prompt {held[:80]!r}, but the text file beside it"
                refuse(f"{problem} says {beside[image][:80]!r}", "`sidecars` or `embedded`")
        return Listing((prompt, image, {}) for image, prompt in own.items())
    if unrelated:
        image = next((each for each in unrelated if each in plain), unrelated[0])
        refuse(
            f"{image} carries the prompt {own[image][:80]!r}, but sub-folders such as "
            f"{(image if image in plain else plain[0]).parent.name!r} may name the prompts",
            "`folders`, `sidecars` or `embedded`",
        )
    if other := next(_other_prompts(files, names), None):
        refuse(other, "`folders`")
    listing = _by_folder(images, names)
    if differing:
        image = differing[0]
        listing.doubts.append(
            f"Sub-folders' names are taken as the prompts, such as {names[image]!r} for {image}, "
            f"which carries {own[image][:80]!r}; to use that, "
            + _remedy(field, "`sidecars` or `embedded`")
        )
    if taken := {image.parent for image in names if image.parent.name in odd}:
        doubt = f"The name of {min(taken)} is taken as a prompt; if it is none, move it away"
        listing.doubts.append(doubt)
    return listing
