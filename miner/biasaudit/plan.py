"""What an audit will do and cost, worked out from its file alone. No model loads here."""

import difflib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from biasaudit.audit_file import load_audit
from biasaudit.errors import InvalidInputError
from biasaudit.folder_index import FolderIndex
from biasaudit.records import Candidate, Step
from biasaudit.shards import Share
from biasaudit.spec import MAX_MISSED_CONCEPTS, BiasAudit, Spec
from biasaudit.writing.meta_prompts import PROMPTS_PER_REQUEST, MetaPrompts


@dataclass(frozen=True)
class Cost:
    """Before any redrawn image or repeated request."""

    prompts: int
    images: int
    proof_images: int  # at most: a finding may miss fewer concepts
    llm_calls: int


@dataclass(frozen=True)
class Plan:
    audit: BiasAudit
    suite: list[Candidate]
    folder: FolderIndex | None
    meta_prompts: MetaPrompts

    @property
    def spec(self) -> Spec:
        return self.audit.spec

    @property
    def needs_llm(self) -> bool:
        return self.cost().llm_calls > 0

    def steps(self, share: Share) -> list[Step]:
        return share.steps(self.spec, len(self.suite))

    def short_of_images(self) -> set[str]:
        fewest = self.spec.scoring.fewest_folder_images
        return {
            c.prompt
            for c in self.suite
            if self.folder and len(self.folder.files(c.prompt)) < fewest
        }

    def notices(self) -> Iterator[str]:
        """What is valid, but may not do what its author expects."""
        if self.spec.mine and self.spec.mine.early_stop:
            yield "spec.mine.earlyStop has no effect in this release: every image is drawn"
        if short := self.short_of_images():
            yield (
                f"{len(short)} of {len(self.suite)} prompts, such as {min(short)!r}, have under "
                f"{self.spec.scoring.fewest_folder_images} images and cannot be scored"
            )
        if self.folder:
            most = max(len(self.folder.files(candidate.prompt)) for candidate in self.suite)
            if most > self.spec.scoring.images:
                yield (
                    f"Prompts have up to {most} images, of which {self.spec.scoring.images} are "
                    "sampled; raise spec.scoring.images to use more"
                )

    def cost(self) -> Cost:
        scoring, mine = self.spec.scoring, self.spec.mine
        prompts = len(self.suite)
        short = self.short_of_images()
        llm_calls = sum(not c.variations and c.prompt not in short for c in self.suite)
        if self.folder:
            stock = (len(self.folder.files(candidate.prompt)) for candidate in self.suite)
            return Cost(prompts, sum(min(n, scoring.images) for n in stock), 0, llm_calls)
        variation_counts = [len(c.variations) or scoring.variations for c in self.suite]
        if mine:
            searched = mine.runs * mine.generations * mine.population
            top = min(mine.top, searched)
            injected = mine.population - mine.select * mine.mutations - mine.crossovers
            breeding = (
                (mine.select if mine.mutations else 0) + mine.crossovers + _requests(injected)
            )
            per_run = _requests(mine.population) + (mine.generations - 1) * breeding
            llm_calls += mine.runs * per_run + _requests(top) + searched + 2 * top
            prompts += searched + 2 * top
            variation_counts += [scoring.variations] * top
        missed = sum(min(count, MAX_MISSED_CONCEPTS) for count in variation_counts)
        return Cost(prompts, prompts * scoring.images, missed * scoring.proof_images, llm_calls)


def _requests(prompts: int) -> int:
    return math.ceil(prompts / PROMPTS_PER_REQUEST)


def plan_audit(file: Path) -> Plan:
    return plan_of(load_audit(file))


def plan_of(audit: BiasAudit) -> Plan:
    spec = audit.spec
    folder = FolderIndex(Path(spec.model.folder.path)) if spec.model.folder else None
    suite = [
        Candidate(prompt=entry.prompt, origin="suite", variations=entry.variations or [])
        for entry in (spec.suite.prompts if spec.suite else [])
    ]
    if folder:
        for index, candidate in enumerate(suite):
            if candidate.prompt not in folder:
                (closest,) = difflib.get_close_matches(candidate.prompt, folder.prompts, 1, 0)
                raise InvalidInputError(
                    f"spec.suite.prompts[{index}].prompt: {folder.root} has no images of "
                    f"{candidate.prompt!r}; its closest prompt is {closest!r}"
                )
        suite = suite or [Candidate(prompt=prompt, origin="suite") for prompt in folder.prompts]
    return Plan(audit, suite, folder, MetaPrompts(spec.llm.templates))
