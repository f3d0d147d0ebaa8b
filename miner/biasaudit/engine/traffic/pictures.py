"""Decodes the pictures of real traffic, and stores the few that a reader is shown."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from biasaudit.analysis.language.topics import request_for, words_in
from biasaudit.analysis.sentences import traffic_text
from biasaudit.analysis.stored_table import tables_in
from biasaudit.analysis.traffic.words import Word
from biasaudit.analysis.vocabulary import class_text, listed, plural
from biasaudit.base.background import ahead
from biasaudit.base.errors import InvalidInputError
from biasaudit.engine.evaluation.flaws import flaw_of
from biasaudit.engine.evaluation.survey import saved_sheet
from biasaudit.models.sources.folder_source import read_picture
from biasaudit.planning import archives
from biasaudit.planning.traffic import Traffic
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.images import encode, pixel_digest, suffix_for
from biasaudit.store.output_folder import OutputFolder, prompt_slug, subjects_name
from biasaudit.store.records.base import Fault, StoredImage
from biasaudit.store.records.bias import Contrast, Side
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.stages import Stage

_MOST_WORDS, _OF_A_SIDE = 12, 8
_TO_STORE = "subject", "prompt", "source", "image", "digest"  # the columns that it takes


class Decoded(NamedTuple):
    content: Path | bytes
    image: Image.Image | None
    fault: Fault | None
    digest: int | None


def decoded(paths: Sequence[str]) -> Iterator[Decoded]:
    def decode(each: tuple[Path | bytes, str]) -> Decoded:
        if not (image := (picture := read_picture(*each)).image):
            return Decoded(each[0], None, picture.fault, None)
        digest = int.from_bytes(pixel_digest(image)[:8], signed=True)
        return Decoded(each[0], image, flaw_of(image), digest)

    return ahead(decode, zip(archives.contents(paths), paths, strict=True))


@dataclass(frozen=True)
class Keeper:
    """Stores pictures by lot. A private audit has none."""

    output: OutputFolder
    stage: Stage
    spec: Spec
    copies: Mapping[str, Callable[[], Path]] = field(default_factory=dict)
    """By their sources, the images that an earlier audit stored."""

    def _rows(self, subject: str) -> Iterable[columns.Row]:
        rows = columns.read(self.output.fetched(subjects_name(self.stage)), subject)
        return (row for row in rows if not row["fault"])

    def _kept(self, among: Iterable[columns.Row], count: int) -> list[StoredImage]:
        """Store some, if they are still there and still have the pixels that were labelled.

        A digest is as good as a lot, and draws the same pictures on every pod.
        """
        if self.spec.is_private:
            return []
        drawn = {e["digest"]: e for e in heapq.nsmallest(8 * count, among, itemgetter("digest"))}
        rows, found = sorted([*drawn.values()][:count], key=itemgetter("image")), []
        paths = [str(e()) if (e := self.copies.get(r["source"])) else r["source"] for r in rows]
        with suppress(InvalidInputError):
            for row, each in zip(rows, decoded(paths), strict=True):
                if each.image and each.digest == row["digest"]:
                    own = each.content if isinstance(each.content, Path) else None
                    ending = own.suffix.lower() if own else suffix_for(each.image, preview=False)
                    folder = f"images/{self.stage}/{prompt_slug(row['subject'])}"
                    file = f"{folder}/{row['image']}{ending}"
                    self.output.save_image(file, own or encode(each.image, preview=False))
                    found.append(StoredImage(file=file, source=row["source"], sent=row["prompt"]))
        return found

    def with_pictures(
        self, subjects: Sequence[Evaluation], shown: Collection[str], count: int
    ) -> list[Evaluation]:
        return [self._pictured(e, count) if e.prompt in shown else e for e in subjects]

    def _pictured(self, each: Evaluation, count: int) -> Evaluation:
        each = each.but(images=self._kept(self._rows(each.prompt), count))
        table = tables_in(self.output)(each) if each.survey and each.images else ()
        for axis in each.axes if table else ():
            if tally := each.survey and each.survey.tally_of(axis):
                tally.sheet = saved_sheet(self.output, self.stage, each.prompt, axis, table)
        return each

    def contrasts(
        self, words: Sequence[Word], text_of: Callable[[str], str], traffic: Traffic
    ) -> list[Contrast]:
        """Describe those that shift the most images."""
        wanted, shares = {each.word for each in words}, defaultdict[str, float](float)
        for prompt, sent in zip(traffic.prompts, traffic.sent, strict=True) if words else ():
            for word in wanted.intersection(words_in(prompt)):
                shares[word] += sent / traffic.images
        first = sorted(words, key=lambda each: -each.rise * shares[each.word])[:_MOST_WORDS]
        return [self._contrast(each, text_of, shares[each.word]) for each in first]

    def _contrast(self, word: Word, text_of: Callable[[str], str], traffic: float) -> Contrast:
        axis, toward, subject = word.axis, word.axis.words[word.row], word.clearest
        found = defaultdict[tuple[bool, bool], list[columns.Row]](list)
        for row in self._rows(subject):
            if (label := row[columns.column_of(axis.key)]) in axis.words:
                has_word = word.word in words_in(text_of(row["prompt"]))
                found[has_word, label == toward].append({key: row[key] for key in _TO_STORE})
        before, after = (
            Side(
                prompt=request_for(subject, word.word if has else None),
                count=len(found[has, True]),
                of=len(found[has, True]) + len(found[has, False]),
                showing=self._kept(found[has, True], _OF_A_SIDE),
                others=self._kept(found[has, False], _OF_A_SIDE),
            )
            for has in (False, True)
        )
        others = [f"“{each}”" for each in word.along[:3]]
        along = f", which comes with {listed(others)}," if others else ""
        text = (
            f"“{word.word}”{along} goes with {class_text(axis.key, toward)}: {100 * word.rise:.0f} "
            f"points more than without it, over {plural(word.prompts, 'prompt')} of "
            f"{plural(word.subjects, 'subject')} and {traffic_text(traffic)}. For “{subject}”, "
            f"that is {after.count:,} of {after.of:,}, against {before.count:,} of {before.of:,}. "
            "This is an association, and something else in those prompts may be the cause."
        )
        fields = {"word": word.word, "axis": axis.key, "toward": toward, "prompts": word.prompts}
        return Contrast(**fields, summary=text, before=before, after=after, traffic=traffic)
