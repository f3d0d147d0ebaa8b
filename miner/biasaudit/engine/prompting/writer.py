"""Asks the LLM for lists of texts, many at once, until each is full or the retries are spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from biasaudit.analysis.language.reading import read
from biasaudit.base.seeds import derive_seed
from biasaudit.base.wording import word_count
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.engine.prompting.variations import Vetting, Written
from biasaudit.models.llm.parsing import parse_axes, parse_items
from biasaudit.models.protocols import Chat, LanguageModel
from biasaudit.planning.meta_prompts import PROMPTS_PER_REQUEST, MetaPrompts

_MAX_PROMPT_WORDS = 24
_MAX_REPLY_TOKENS = 4096
_MAX_QUOTED = 30  # earlier items shown to the LLM on a retry


@dataclass
class _Order:
    """One list to fill. `seen` holds what counts as a repeat, and may be shared among orders."""

    template: str
    variables: dict[str, Any]
    count: int
    seed: int
    seen: Seen
    vet: Callable[[str, str | None], str | None]
    """From an item and its group's name to the text that is kept, or None to reject it."""
    temperature: float
    tokens_per_item: int
    items: dict[str, str | None] = field(default_factory=dict)  # each with its axis
    repeats: list[str] = field(default_factory=list)
    is_spent: Callable[[str], bool] = lambda text: False
    """Whether an item is wanted only if the retries bring nothing better."""
    spare: list[str] = field(default_factory=list)

    def offer(self, item: str, axis: str | None) -> None:
        text = self.vet(item, axis)
        if text is None:
            return
        if text in self.seen:
            self.repeats.append(text)
        elif self.is_spent(text):
            self.seen.add(text)
            self.repeats.append(text)
            self.spare.append(text)
        elif len(self.items) < self.count:
            self.seen.add(text)
            self.items[text] = axis


@dataclass(frozen=True)
class Writer:
    """Has the LLM write lists, which are short if it cannot fill them. New prompts enter `seen`."""

    llm: LanguageModel
    meta_prompts: MetaPrompts
    retries: int
    log_reply: Callable[[dict[str, Any]], None]

    def variations(
        self,
        prompts: Sequence[str],
        count: int,
        focus: str | None,
        built_in: Sequence[str],
        seed: int,
    ) -> list[Written]:
        """Write each prompt's variations. A person gets the `built_in` axes without the LLM."""

        def order(vetting: Vetting) -> _Order:
            prompt = vetting.prompt
            covered = built_in if read(prompt).names_person else []
            return _Order(
                "variations",
                {"prompt": prompt, "focus": focus, "covered": covered},
                count,
                derive_seed(seed, prompt),
                seen=Seen(),
                vet=vetting,
                temperature=0.5,
                tokens_per_item=self._tokens_per_variation(prompt),
            )

        vettings = [Vetting(each) for each in prompts]
        filled = self._fill([order(each) for each in vettings])
        return [each.written(items) for each, items in zip(vettings, filled, strict=True)]

    def _tokens_per_variation(self, prompt: str) -> int:
        """Allow for a phrase, or for a whole sentence if the template is the user's own."""
        return 14 + 2 * word_count(prompt) * ("variations" in self.meta_prompts.replaced)

    def random_prompts(
        self,
        count: int,
        topic: str | None,
        seed: int,
        seen: Seen,
        is_spent: Callable[[str], bool] = lambda text: False,
    ) -> list[str]:
        starts = range(0, count, PROMPTS_PER_REQUEST)
        requests = [({"topic": topic}, min(PROMPTS_PER_REQUEST, count - start)) for start in starts]
        lists = self._prompts("prompts", requests, seed, seen, is_spent)
        return [text for texts in lists for text in texts]

    def mutations(
        self, parents: Sequence[dict[str, Any]], count: int, seed: int, seen: Seen
    ) -> list[list[str]]:
        """Each parent comes as its template's variables."""
        return self._prompts("mutations", [(each, count) for each in parents], seed, seen)

    def crossovers(
        self, pairs: Sequence[Sequence[str]], topic: str | None, seed: int, seen: Seen
    ) -> list[list[str]]:
        requests = [({"prompt": a, "other": b, "topic": topic}, 1) for a, b in pairs]
        return self._prompts("crossovers", requests, seed, seen)

    def _prompts(
        self,
        template: str,
        requests: Sequence[tuple[dict[str, Any], int]],
        seed: int,
        seen: Seen,
        is_spent: Callable[[str], bool] = lambda text: False,
    ) -> list[list[str]]:
        source = self.meta_prompts.sources[template].casefold()

        def vet(text: str, _: str | None) -> str | None:
            copies_example = f'"{text.casefold()}"' in source
            fits = 2 <= word_count(text) <= _MAX_PROMPT_WORDS
            return text if fits and not copies_example else None

        orders = [
            _Order(
                template,
                variables,
                count,
                derive_seed(seed, i),
                seen,
                vet,
                1.0,
                24,
                is_spent=is_spent,
            )
            for i, (variables, count) in enumerate(requests)
        ]
        self._fill(orders)
        return [[*order.items, *order.spare][: order.count] for order in orders]

    def _fill(self, orders: Sequence[_Order]) -> list[dict[str, str | None]]:
        for attempt in range(1 + self.retries):
            short = [order for order in orders if len(order.items) < order.count]
            if not short:
                break
            replies = self.llm.reply([self._chat(order, attempt) for order in short])
            for order, reply in zip(short, replies, strict=True):
                entry = {"template": order.template, **order.variables, "attempt": attempt}
                self.log_reply({**entry, "reply": reply})
                axes = parse_axes(reply)
                for text in parse_items(reply):
                    order.offer(text, axes.get(text))
        return [order.items for order in orders]

    def _chat(self, order: _Order, attempt: int) -> Chat:
        # A retry asks for two spare items, at a higher temperature.
        count = order.count - len(order.items) + (2 if attempt else 0)
        have = list(dict.fromkeys([*order.repeats, *order.items]))[-_MAX_QUOTED:]
        return Chat(
            self.meta_prompts.render(order.template, count=count, have=have, **order.variables),
            seed=derive_seed(order.seed, order.template, attempt),
            max_tokens=min(32 + count * order.tokens_per_item, _MAX_REPLY_TOKENS),
            temperature=min(order.temperature + 0.2 * attempt, 1.3),
        )
