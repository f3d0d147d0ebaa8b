"""Real traffic: whether a folder is that, its different prompts, and the images that are read."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

from biasaudit.analysis import catalogue
from biasaudit.analysis.language.negatives import merged
from biasaudit.analysis.language.topics import asked_for, words_in
from biasaudit.analysis.thresholds import FEWEST_PROMPTS
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.seeds import derive_seed
from biasaudit.base.wording import encodable
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.folder_layouts import prompt_key
from biasaudit.spec.audit import FEWEST_COMPARED, Spec
from biasaudit.spec.sources import MLFLOW_URIS
from biasaudit.spec.suite import MAX_PROMPTS

MOST_OF_A_PROMPT = 8  # images. It has one vote, which more would hardly sharpen
_MOSTLY = 3 / 4
_PARTS, _PART_SIZES = 16, (64, 4096)  # enough to share among pods, and few enough to upload


def _needs_prompts(spec: Spec) -> Iterator[str]:
    """Yield the settings that are about single prompts."""
    survey = spec.survey
    settings = {
        "suite": spec.suite,
        "survey.prefixes": survey and survey.prefixes,
        "survey.openBias": survey and survey.open_bias,
        "survey.clusters": survey and survey.clusters,
        "survey.diversity": survey and survey.diversity,
        "scoring.objective": spec.scoring.objective == "paper",
        "compare.baseline": spec.compare and spec.compare.baseline.startswith(MLFLOW_URIS),
    }
    return (f"spec.{name}" for name, value in settings.items() if value)


def is_traffic(spec: Spec, index: FolderIndex) -> bool:
    """Whether to pool: as asked, or if few prompts could show anything alone, and subjects would
    count at least as many images as they.
    """
    folder = spec.model.folder
    assert folder
    field = "`pool: false`" if folder.pool is False else next(_needs_prompts(spec), None)
    if spec.is_pooled and field:
        raise InvalidInputError(
            f"spec.model.folder: `pool` and `private` count by subject, which {field} cannot; "
            "remove one of them"
        )
    if spec.is_pooled or field:
        return spec.is_pooled
    sizes = Counter(hash(prompt_key(prompt)) for prompt, _ in index.images)
    if len(sizes) > MAX_PROMPTS:
        return True
    few = FEWEST_COMPARED if catalogue.variations_of(spec) else FEWEST_PROMPTS
    if sum(size < few for size in sizes.values()) < _MOSTLY * len(sizes):
        return False
    most, groups = spec.most_images, {p: index.groups.get(f) for p, f in index.images}
    lost = sum(min(size, most) for size in sizes.values() if size >= few)
    subjects, gained = defaultdict[str | None, list[int]](list), 0
    for prompt, group in groups.items():
        subject = group or asked_for(prompt)
        (own := subjects[subject]).append(min(sizes[hash(prompt_key(prompt))], most))
        if subject and len(own) >= FEWEST_PROMPTS:
            gained += own[-1] if own[FEWEST_PROMPTS:] else sum(own)
            if gained >= lost:
                return True
    return False


class Traffic:
    """Prompts that differ only in case, punctuation or weights are one."""

    def __init__(self, index: FolderIndex, seed: int) -> None:
        self._index, self.images = index, len(index.images)
        self.prompts, self.groups, self.sent = list[str](), list[str | None](), array("i")
        numbers, own = dict[int, int](), array("i")
        for prompt, path in index.images:
            group = index.groups.get(path)
            key = derive_seed(group or "", *words_in(prompt) or [prompt])
            if (number := numbers.setdefault(key, len(numbers))) == len(self.prompts):
                self.prompts.append(prompt)
                self.groups.append(group)
                self.sent.append(0)
            self.sent[number] += 1
            own.append(number)
        start, crowded = len(str(index.root)), dict[int, list[tuple[int, int]]]()
        for place in (i for i, number in enumerate(own) if self.sent[number] > MOST_OF_A_PROMPT):
            lots = crowded.setdefault(own[place], [])
            lots.append((derive_seed(seed, index.images[place][1][start:]), place))
            lots[:] = sorted(lots)[:MOST_OF_A_PROMPT]
        drawn = {place for lots in crowded.values() for _, place in lots}
        read = [i for i, number in enumerate(own) if number not in crowded or i in drawn]
        self.paths = [index.images[place][1] for place in read]
        """Of the images that are read. An image's number is its place here."""
        self.prompt_of = array("i", map(own.__getitem__, read))

    def negatives(self) -> list[str | None]:
        """Return, for each prompt, the negative prompts of its images that are read."""
        found: list[str | None] = [None] * len(self.prompts)
        merge = lru_cache(2**10)(merged)
        for number, text in zip(self.prompt_of, self._index.negatives(self.paths), strict=True):
            found[number] = merge((found[number], text)) if text else found[number]
        return found

    def names_of(self, image: int, is_private: bool) -> tuple[str, str]:
        """Return what is stored for an image's prompt and path: they, or in private a number."""
        if is_private:
            return f"prompt {self.prompt_of[image] + 1}", f"image {image + 1}"
        return self.prompts[self.prompt_of[image]], encodable(self.paths[image])

    def path_of(self, private_source: str) -> str:
        return self.paths[int(private_source.partition(" ")[2]) - 1]

    def text_of(self, private_name: str) -> str:
        return self.prompts[int(private_name.partition(" ")[2]) - 1]

    @property
    def parts(self) -> list[range]:
        total, (least, most) = len(self.paths), _PART_SIZES
        size = min(max(math.ceil(total / _PARTS), least), most)
        return [range(start, min(start + size, total)) for start in range(0, total, size)]
