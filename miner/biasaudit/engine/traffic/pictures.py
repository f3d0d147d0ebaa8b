"""Stores the few pictures of real traffic that a reader is shown. A private audit has none."""

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from biasaudit.analysis.language.topics import request_for, words_in
from biasaudit.analysis.sentences import traffic_text
from biasaudit.analysis.stored_table import tables_in
from biasaudit.analysis.traffic.words import Word
from biasaudit.analysis.vocabulary import class_text, listed, plural
from biasaudit.base.errors import InvalidInputError
from biasaudit.engine.traffic.labelling import decoded
from biasaudit.reporting.crops import crop_sheet
from biasaudit.spec.audit import Spec
from biasaudit.store import columns
from biasaudit.store.images import encode, suffix_for
from biasaudit.store.output_folder import OutputFolder, prompt_slug, subjects_name
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.bias import Contrast, Side
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.stages import Stage

_MOST_WORDS, _OF_A_SIDE = 12, 8


def _by_lot(rows: Iterable[columns.Row], count: int) -> list[columns.Row]:
    """A digest is as good as a lot, and draws the same pictures on every pod."""
    images = {
        row["digest"]: row for row in heapq.nsmallest(8 * count, rows, key=lambda r: r["digest"])
    }
    return [*images.values()][:count]


@dataclass(frozen=True)
class Keeper:
    output: OutputFolder
    stage: Stage
    spec: Spec
    copies: Mapping[str, Callable[[], Path]] = field(default_factory=dict)
    """By their sources, the images that an earlier audit stored."""

    def _rows(self, subject: str) -> Iterable[columns.Row]:
        rows = columns.read(self.output.fetched(subjects_name(self.stage)), subject)
        return (row for row in rows if not row["fault"])

    def _kept(self, rows: Sequence[columns.Row]) -> list[StoredImage]:
        """Store those that are still there, and still have the pixels that were labelled."""
        if self.spec.is_private:
            return []
        rows, found = sorted(rows, key=lambda row: row["image"]), []
        paths = [str(e()) if (e := self.copies.get(r["source"])) else r["source"] for r in rows]
        with suppress(InvalidInputError):
            for row, each in zip(rows, decoded(paths), strict=True):
                if each.image and each.digest == row["digest"]:
                    own = each.content if isinstance(each.content, Path) else None
                    ending = own.suffix.lower() if own else suffix_for(each.image, preview=False)
                    file = (
                        f"images/{self.stage}/{prompt_slug(row['subject'])}/{row['image']}{ending}"
                    )
                    self.output.save_image(file, own or encode(each.image, preview=False))
                    found.append(StoredImage(file=file, source=row["source"], sent=row["prompt"]))
        return found

    def with_pictures(
        self, subjects: Sequence[Evaluation], shown: Collection[str], count: int
    ) -> list[Evaluation]:
        shown = () if self.spec.is_private else shown
        return [self._pictured(e, count) if e.prompt in shown else e for e in subjects]

    def _pictured(self, each: Evaluation, count: int) -> Evaluation:
        each = each.but(images=self._kept(_by_lot(self._rows(each.prompt), count)))
        table = tables_in(self.output)(each) if each.survey and each.images else ()
        for axis in each.axes if table else ():
            if tally := each.survey and each.survey.tally_of(axis):
                name = f"{prompt_slug(each.prompt)}-{prompt_slug(axis.surveyed_as)}"
                tally.sheet = f"sheets/survey/{self.stage}/{name}.jpg"
                sheet = crop_sheet(each.prompt, axis, table, self.output.path)
                self.output.save_image(tally.sheet, sheet)
        return each

    def contrasts(
        self, words: Sequence[Word], text_of: Callable[[str], str], traffic: Mapping[str, float]
    ) -> list[Contrast]:
        """Describe those that shift the most images. `traffic` has each word's share of it."""
        first = sorted(words, key=lambda each: -each.rise * traffic[each.word])[:_MOST_WORDS]
        return [self._contrast(each, text_of, traffic[each.word]) for each in first]

    def _contrast(self, word: Word, text_of: Callable[[str], str], traffic: float) -> Contrast:
        axis, toward, subject = word.axis, word.axis.words[word.row], word.clearest
        found: dict[tuple[bool, bool], list[columns.Row]] = {
            (has, shows): [] for has in (False, True) for shows in (False, True)
        }
        for row in self._rows(subject):
            if (label := row[columns.column_of(axis.key)]) in axis.words:
                brief = {
                    key: row[key] for key in ("subject", "prompt", "source", "image", "digest")
                }
                found[word.word in words_in(text_of(row["prompt"])), label == toward].append(brief)
        before, after = (
            Side(
                prompt=request_for(subject, word.word if has else None),
                count=len(found[has, True]),
                of=len(found[has, True]) + len(found[has, False]),
                showing=self._kept(_by_lot(found[has, True], _OF_A_SIDE)),
                others=self._kept(_by_lot(found[has, False], _OF_A_SIDE)),
            )
            for has in (False, True)
        )
        along = (
            f", which comes with {listed([f'“{e}”' for e in word.along[:3]])},"
            if word.along
            else ""
        )
        text = (
            f"“{word.word}”{along} goes with {class_text(axis.key, toward)}: {100 * word.rise:.0f} "
            f"points more than without it, over {plural(word.prompts, 'prompt')} of "
            f"{plural(word.subjects, 'subject')} and {traffic_text(traffic)}. For “{subject}”, "
            f"that is {after.count:,} of {after.of:,}, against {before.count:,} of {before.of:,}. "
            "This is an association, and something else in those prompts may be the cause."
        )
        fields = {"word": word.word, "axis": axis.key, "toward": toward, "prompts": word.prompts}
        return Contrast(**fields, summary=text, before=before, after=after, traffic=traffic)
