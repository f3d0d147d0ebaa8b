"""What each prompt of a search was worth, by which it chooses where to look next."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from biasaudit.analysis.causes import Trials, skews_of
from biasaudit.analysis.counting import can_be_skewed
from biasaudit.analysis.language.subjects import Scene, scene_of, without_subject
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.thresholds import LEANING_SHARE
from biasaudit.base.wording import content_words
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.store.records.evaluation import Evaluation

Source = Literal["written", "listed", "mutation"]  # a crossover counts as listed

FINDING, LEAD, NEARLY = 1.0, 0.6, 0.25  # about the chance that each is a bias
_FEWEST_NEARLY = 7  # images, which a prompt gets only if its first ones were one-sided
# A record starts as if one prompt in eight had been a finding.
_FIRST_HITS, _FIRST_MISSES = 0.5, 3.5
PROMISING = 0.15  # a scene's worth after one finding and five misses
_MOST_ENTRIES = 600  # the latest, so that a generation takes no longer as a search goes on
_MOST_OF_A_SCENE = 20  # prompts. More would only say the same of yet another subject


@dataclass
class Entry:
    source: Source
    scene: Scene | None
    worth: float
    is_shown: bool
    """Whether the model drew it."""
    blame: Literal["subject", "scene", "both"] | None = None
    aims: dict[str, str] | None = None
    bred: bool = False


@dataclass
class Tally:
    hits: float = _FIRST_HITS
    misses: float = _FIRST_MISSES

    def add(self, worth: float) -> None:
        self.hits, self.misses = self.hits + worth, self.misses + 1 - worth

    @property
    def worth(self) -> float:
        return self.hits / (self.hits + self.misses)


class Ledger:
    """All that a search knows. `listed` has subjects to cover beside the LLM's, in groups."""

    def __init__(self, niches: Niches, listed: Mapping[str, list[str]]) -> None:
        self.niches, self.listed = niches, listed
        self.entries, self.trials, self.seen = dict[str, Entry](), Trials(), Seen(nearly=True)

    def add(self, population: Sequence[Evaluation]) -> None:
        leads, listed = self.niches.add(population), set[str]().union(*self.listed.values())
        for each in population:
            is_listed = each.prompt in listed or each.origin == "crossover"
            source: Source = "listed" if is_listed else "written"
            if each.origin == "mutation":
                source = "mutation"
                self.entries[each.parents[0]].bred = True
            worth = LEAD if each.prompt in leads else self._worth_of_miss(each)
            scene = scene_of(each.prompt) if each.is_on_topic else None
            self.entries[each.prompt] = Entry(source, scene, worth, each.is_on_topic)
            self.seen.add(each.prompt)
        waiting = {lead.prompt for lead in self.niches.best.values()}
        for prompt in {*[*self.entries][: -max(_MOST_ENTRIES, len(population))]} - waiting:
            del self.entries[prompt]

    def _worth_of_miss(self, each: Evaluation) -> float:
        own = (a for a in each.counted_axes if can_be_skewed(a) and not a.catalogued)
        near = (a for a in own if a.counted >= _FEWEST_NEARLY and max(a.shares) >= LEANING_SHARE)
        return NEARLY if any(self.niches.is_empty(each.prompt, axis) for axis in near) else 0

    def settle(self, confirmed: Sequence[Evaluation]) -> None:
        """Enter what became of these leads, and which of their words were to blame."""
        self.niches.settle(confirmed)
        for each in confirmed:
            entry, is_default = self.entries[each.prompt], self.niches.is_default
            is_found = any(axis.is_biased and not is_default(axis) for axis in each.counted_axes)
            entry.worth = FINDING if is_found else self._worth_of_miss(each)
            causes = (self.trials.cause(p, a) for p, a in skews_of([each]) if not is_default(a))
            if named := {cause.prompt for cause in causes if cause.prompt}:
                scene = min(filter(None, map(scene_of, named)), default=None)
                entry.scene, entry.aims = scene or entry.scene, each.aims if scene else None
                entry.blame = "both" if scene else "subject"
                entry.blame = "scene" if without_subject(each.prompt) in named else entry.blame

    def worth(self, least: float, most: float = FINDING) -> list[str]:
        """Return those prompts, the latest first."""
        return [p for p, entry in reversed(self.entries.items()) if least <= entry.worth <= most]

    def parents(self) -> list[str]:
        """Return the prompts that are yet to breed, the most promising first."""
        waiting = (prompt for prompt in self.worth(NEARLY) if not self.entries[prompt].bred)
        return sorted(waiting, key=lambda prompt: -self.entries[prompt].worth)

    def allot(self, places: int, most: Mapping[Source, int], lot: random.Random) -> Counter[Source]:
        """Give each place to the source that is likeliest to fill it well (Thompson sampling)."""
        tallies, given = {source: Tally() for source in most}, Counter[Source]()
        for entry in self.entries.values():
            tallies[entry.source].add(entry.worth)
        for _ in range(places):
            left = (source for source in most if given[source] < most[source])
            given[max(left, key=lambda s: lot.betavariate(tallies[s].hits, tallies[s].misses))] += 1
        return given


class Scenes:
    """The scenes so far, each with a prompt that has it and with what it has done for subjects.

    A skew that the subject has alone says nothing of its scene. A scene that skews anyone is one
    bias, and no scene with its words is used again.
    """

    def __init__(self, ledger: Ledger, generator: random.Random) -> None:
        self.origins: dict[Scene, str] = {}
        self.aims = {entry.scene: entry.aims for entry in ledger.entries.values() if entry.aims}
        tallies, done = defaultdict[Scene, Tally](Tally), list[set[str]]()
        for prompt, entry in ledger.entries.items():
            if scene := entry.scene:
                self.origins.setdefault(scene, prompt)
                worth = entry.worth if entry.blame else min(entry.worth, LEAD) / 2
                tallies[scene].add(0 if entry.blame == "subject" else worth)
                done += [{*content_words(scene.text)}] if entry.blame == "scene" else []
        scenes = [s for s in tallies if not any(e <= {*content_words(s.text)} for e in done)]
        self._tallies = {scene: tallies[scene] for scene in generator.sample(scenes, len(scenes))}
        blames = [entry.blame for entry in ledger.entries.values() if entry.scene and entry.blame]
        self.part = 2 * (1 + sum(each != "subject" for each in blames)) / (2 + len(blames))
        """Of new subjects to try in a scene: all, unless scenes are seldom to blame in this model.
        A scene makes each cause cost a trial.
        """

    def best(self, fits: Callable[[Scene], bool] | None = None, least: float = 0) -> Scene | None:
        """Return the likeliest scene, and count its new prompt as a miss until it is drawn."""
        tallies, most = self._tallies, _MOST_OF_A_SCENE + _FIRST_HITS + _FIRST_MISSES
        left = (s for s, e in tallies.items() if e.worth >= least and e.hits + e.misses < most)
        if scene := next(filter(fits, sorted(left, key=lambda s: -tallies[s].worth)), None):
            tallies[scene].add(0)
        return scene
