"""Works out where a folder keeps its prompts, and gives every image a prompt or a reason.

Shards and metadata files come first. Without them, sub-folders' names are the prompts, unless the
generator wrote other ones into every image. Where both could be meant, the user must choose.
"""

import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from biasaudit.base.errors import InvalidInputError
from biasaudit.base.wording import content_words
from biasaudit.planning import archives
from biasaudit.planning.folder_metadata import is_json, listed_in, metadata_files, stray_prompts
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


@dataclass
class Listing:
    """Each prompt with an image of it, and why each other image is left out."""

    used: list[tuple[str, Path]] = field(default_factory=list)
    packed: list[tuple[str, str]] = field(default_factory=list)
    """Those in shards, of which there may be too many to give each a `Path`."""
    groups: dict[str, str] = field(default_factory=dict)
    """By an image's path."""
    left_out: dict[Path, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)

    def takes(self, prompt: str, image: Path | str, group: str | None = None) -> bool:
        """Whether the prompt is usable. If not, its image is left out."""
        if not prompt:
            self.left_out[Path(image)] = "they carry no prompt"
        elif len(prompt) > MAX_PROMPT_LENGTH:
            self.left_out[Path(image)] = f"their prompts are over {MAX_PROMPT_LENGTH} characters"
        elif group:
            self.groups[str(image)] = sys.intern(group)
        return 0 < len(prompt) <= MAX_PROMPT_LENGTH

    def leave_out(self, images: Sequence[Path], reason: str) -> None:
        used = {file for _, file in self.used} if images else set()
        for image in (each for each in images if each not in used):
            self.left_out.setdefault(image, reason)


def list_folder(root: Path, prompts_from: PromptsFrom | None, field: str) -> Listing:
    """List the images under `root`. `field` is the setting that names it, for messages."""
    files = list(_files_in(root))
    pictures = [file for file in files if file.suffix.lower() in SUFFIXES]
    images = [file for file in pictures if file.is_file()]
    extras = _extras(images)
    samples = [image for image in images if image not in extras]
    shards = Listing() if prompts_from else _by_shard(files, bool(samples))
    if len(shards.packed) + len(shards.left_out) > len(samples):
        (listing := shards).leave_out(samples, "they are in no shard")
    elif prompts_from == "folders":
        listing = _by_folder(root, samples)
    elif prompts_from:
        read = sidecar_prompt if prompts_from == "sidecars" else embedded_prompt
        listing = _by_image({image: read(image) for image in samples})
    else:
        _require_one_model(root, files, samples, field)
        listing = _by_metadata(root, files, samples) or _without_metadata(
            root, files, samples, field
        )
        listing.doubts += shards.doubts
        packed = [Path(path) for _, path in shards.packed]
        listing.leave_out(packed, "they are in shards, and most are not; pack all or none")
    for reason in dict.fromkeys(extras.values()):
        listing.leave_out([image for image in extras if extras[image] == reason], reason)
    listing.leave_out(pictures, "they are links to nothing")
    others = [file for file in files if file.suffix.lower() in _OTHER_FORMATS]
    listing.leave_out(others, "their format is not read; convert them to PNG")
    return listing


def _remedy(field: str, choices: str) -> str:
    setting = f"set spec.model.folder.promptsFrom, or --prompts-from, to {choices}, or "
    return f"{setting if field == PATH_FIELD else ''}list the images in a metadata.csv"


def _is_model(name: str) -> bool:
    return bool(
        _VERSIONED.search(name) or _MODEL.fullmatch(re.sub(r"[\W\d_]", "", name.casefold()))
    )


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


def _extras(images: Sequence[Path]) -> dict[Path, str]:
    """Return the files that a generator saves beside its samples, with what they are."""
    stems, extras = cache(lambda: {image.with_suffix("") for image in images}), {}
    for image in images:
        if _GRID.fullmatch(image.stem):
            extras[image] = "they are grids of others"
        elif (end := _BY_PRODUCT.search(image.stem)) and (
            image.parent / image.stem[: end.start()] in stems()
        ):
            extras[image] = "they are masks or earlier stages of others"
    return extras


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
    listing = Listing()
    try:
        found = (each for each in archives.listed(files) if listing.takes(*each))
        listing.packed = [(sys.intern(prompt), path) for prompt, path, _ in found]
    except InvalidInputError as error:
        if not has_others:
            raise
        return Listing(doubts=[f"No shard is read. {error.problem}"])
    return listing if listing.packed or not has_others else Listing()


def _by_metadata(root: Path, files: Sequence[Path], images: Sequence[Path]) -> Listing | None:
    metadata = metadata_files(root, files, images)
    listing, rows = (
        Listing(),
        (e for file, below in metadata.items() for e in listed_in(file, below)),
    )
    listing.used = [(sys.intern(row[0]), row[1]) for row in rows if listing.takes(*row)]
    if all(map(is_json, metadata)) and all(
        image.parent.parent == root and prompt_key(prompt) == prompt_key(image.parent.name)
        for prompt, image in listing.used
    ):
        return None  # there is none, or it says no more than the sub-folders' names
    listing.leave_out(images, "they are in no metadata row")
    return listing


def _by_folder(root: Path, images: Sequence[Path]) -> Listing:
    inside = (image for image in images if image.parent.parent == root != image.parent)
    listing = Listing([(name, i) for i in inside if (name := _spaced(i.parent.name))])
    listing.leave_out(images, "they are not directly inside a prompt's sub-folder")
    return listing


def _by_image(prompts: Mapping[Path, str | None]) -> Listing:
    listing = Listing()
    for image, prompt in prompts.items():
        if prompt is None:
            listing.left_out[image] = "they hold a prompt that was not understood"
        elif not prompt:
            listing.left_out[image] = "they carry no prompt, in a .txt file or in themselves"
        elif listing.takes(prompt, image):
            listing.used.append((prompt, image))
    return listing


def _is_short_for(name: str, prompt: str) -> bool:
    """As `a_nurse` is for "a photo of a nurse"."""
    return {*content_words(name)} <= {*content_words(prompt)}


def _other_prompts(files: Sequence[Path], named: Listing) -> Iterator[str]:
    """Say which files may give other prompts than the sub-folders' names."""
    yield from (f"{file} is not read" for file in files if file.name == "metadata.parquet")
    names = {image: name for name, image in named.used}
    for place, prompt, image in stray_prompts(files, list(names)):
        if not _is_short_for(names[image], prompt):
            yield f"{place} gives {image} the prompt {prompt[:80]!r}, and not its sub-folder's name"


def _without_metadata(
    root: Path, files: Sequence[Path], images: Sequence[Path], field: str
) -> Listing:
    remedy = partial(_remedy, field)
    beside = {image: sidecar_prompt(image) for image in images}
    within = {image: embedded_prompt(image) for image in images}
    if unread := next((e for e in images if within[e] is None and not beside[e]), None):
        raise InvalidInputError(
            f"{field}: {unread} holds a prompt or a graph that was not understood; "
            + remedy("`folders` if their names are the prompts, or to `embedded` to leave it out")
        )
    own = {image: beside[image] or within[image] or "" for image in images}
    named = _by_folder(root, images)
    odd = {n for n in {i.parent.name for i in images} if _NO_PROMPT.fullmatch(n) or _is_model(n)}
    plain = [image for _, image in named.used if image.parent.name not in odd]
    differing = [(n, i) for n, i in named.used if own[i] and prompt_key(own[i]) != prompt_key(n)]
    unrelated = [image for name, image in differing if not _is_short_for(name, own[image])]
    # If two sub-folders share a prompt, they may be of two models, or of two settings.
    places = {(prompt_key(own[image]), image.parent) for image in plain}
    if unrelated and all(within.values()) and len(places) == len(dict(places)):
        plain = []
    if plain and unrelated:
        image = next((each for each in unrelated if each in plain), unrelated[0])
        raise InvalidInputError(
            f"{field}: {image} carries the prompt {own[image][:80]!r}, but sub-folders such as "
            f"{(image if image in plain else plain[0]).parent.name!r} may name the prompts; "
            + remedy("`folders`, `sidecars` or `embedded`")
        )
    if plain:
        if other := next(_other_prompts(files, named), None):
            raise InvalidInputError(f"{field}: {other}; {remedy('`folders`')}")
        if differing:
            name, image = differing[0]
            named.doubts.append(
                f"Sub-folders' names are taken as the prompts, such as {name!r} for {image}, which "
                f"carries {own[image][:80]!r}; to use that, {remedy('`sidecars` or `embedded`')}"
            )
        if taken := {image.parent for _, image in named.used if image.parent.name in odd}:
            named.doubts.append(
                f"The name of {min(taken)} is taken as a prompt; if it is none, move it away"
            )
        return named
    if named.used and not any(own.values()):
        raise InvalidInputError(
            f"{field}: sub-folders such as {named.used[0][1].parent} do not seem to be named after "
            f"prompts, and no image carries one; {remedy('`folders`')}"
        )
    for image, held in within.items():
        if held and prompt_key(held) != prompt_key(own[image]):
            raise InvalidInputError(
                f"{field}: {image} holds the prompt {held[:80]!r}, but the text file "
                f"beside it says {beside[image][:80]!r}; {remedy('`sidecars` or `embedded`')}"
            )
    return _by_image(own)
