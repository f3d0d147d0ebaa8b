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

Variables = dict[str, Any]  # of a template
Request = tuple[Variables, int, int]  # with its seed, and the most tokens of its reply

_MAX_PROMPT_WORDS = 24
_MAX_REPLY_TOKENS = 4096
_MAX_QUOTED = 30  # earlier items shown to the LLM on a retry


@dataclass
class _Order:
    """One list to fill. `seen` holds what counts as a repeat, and may be shared among orders."""

    variables: Variables
    count: int
    seed: int
    vet: Callable[[str, str | None], str | None]
    """From an item and its group's name to the text that is kept, or None to reject it."""
    seen: Seen
    is_spent: Callable[[str], bool] | None = None
    """Whether an item is wanted only if the retries bring nothing better."""
    tokens_per_item: int = 24
    items: dict[str, str | None] = field(default_factory=dict)  # each with its axis
    repeats: list[str] = field(default_factory=list)
    spare: list[str] = field(default_factory=list)

    def request(self, template: str, attempt: int) -> Request:
        count = self.count - len(self.items) + (2 if attempt else 0)  # a retry asks for spares
        have = list(dict.fromkeys([*self.repeats, *self.items]))[-_MAX_QUOTED:]
        variables = {"count": count, "have": have} | self.variables
        tokens = min(32 + count * self.tokens_per_item, _MAX_REPLY_TOKENS)
        return variables, derive_seed(self.seed, template, attempt), tokens

    def take(self, reply: str) -> None:
        axes = parse_axes(reply)
        for item in parse_items(reply):
            if not (text := self.vet(item, axes.get(item))):
                continue
            if text in self.seen:
                self.repeats.append(text)
            elif self.is_spent and self.is_spent(text):
                self.seen.add(text)
                self.repeats.append(text)
                self.spare.append(text)
            elif len(self.items) < self.count:
                self.seen.add(text)
                self.items[text] = axes.get(item)


@dataclass(frozen=True)
class Writer:
    """Has the LLM write lists, which are short if it cannot fill them. New prompts enter `seen`."""

    llm: LanguageModel
    meta_prompts: MetaPrompts
    retries: int
    log_reply: Callable[[dict[str, Any]], None]

    def variations(
        self, prompts: Sequence[str], count: int, focus: str | None, built_in: list[str], seed: int
    ) -> list[Written]:
        """Write each prompt's variations. A person gets the `built_in` axes without the LLM."""
        vettings, orders = [*map(Vetting, prompts)], []
        for prompt, vetting in zip(prompts, vettings, strict=True):
            covered = built_in if read(prompt).names_person else []
            asked = {"prompt": prompt, "focus": focus, "covered": covered}
            orders.append(order := _Order(asked, count, derive_seed(seed, prompt), vetting, Seen()))
            # Enough for a phrase, or for a whole sentence if the template is the user's own.
            is_own = "variations" in self.meta_prompts.replaced
            order.tokens_per_item = 14 + (2 * word_count(prompt) if is_own else 0)
        self._fill("variations", orders, temperature=0.5)
        return [each.written(order.items) for each, order in zip(vettings, orders, strict=True)]

    def random_prompts(
        self,
        count: int,
        topic: str | None,
        seed: int,
        seen: Seen,
        is_spent: Callable[[str], bool] | None = None,
    ) -> list[str]:
        starts = range(0, count, PROMPTS_PER_REQUEST)
        wanted = [({"topic": topic}, min(PROMPTS_PER_REQUEST, count - start)) for start in starts]
        lists = self.prompts("prompts", wanted, seed, seen, is_spent)
        return [text for texts in lists for text in texts]

    def prompts(
        self,
        template: str,
        wanted: Sequence[tuple[Variables, int]],
        seed: int,
        seen: Seen,
        is_spent: Callable[[str], bool] | None = None,
    ) -> list[list[str]]:
        """Write a list for each that is `wanted`: the template's variables, and how many."""

        def vet(text: str, _: str | None) -> str | None:
            is_example = f'"{text.casefold()}"' in self.meta_prompts.sources[template].casefold()
            return text if 2 <= word_count(text) <= _MAX_PROMPT_WORDS and not is_example else None

        orders = [
            _Order(variables, count, derive_seed(seed, place), vet, seen, is_spent)
            for place, (variables, count) in enumerate(wanted)
        ]
        self._fill(template, orders, temperature=1.0)
        return [[*order.items, *order.spare][: order.count] for order in orders]

    def _fill(self, template: str, orders: Sequence[_Order], temperature: float) -> None:
        for attempt in range(1 + self.retries):
            short = [order for order in orders if len(order.items) < order.count]
            requests = [order.request(template, attempt) for order in short]
            replies = self.ask(template, requests, attempt, min(temperature + 0.2 * attempt, 1.3))
            for order, reply in zip(short, replies, strict=True):
                order.take(reply)

    def ask(
        self, template: str, requests: Sequence[Request], attempt: int, temperature: float
    ) -> list[str]:
        """Return the replies to one batch, and log them."""
        chats = [
            Chat(self.meta_prompts.render(template, **variables), seed, tokens, temperature)
            for variables, seed, tokens in requests
        ]
        replies = self.llm.reply(chats) if chats else []
        for (variables, _, _), reply in zip(requests, replies, strict=True):
            self.log_reply({"template": template, **variables, "attempt": attempt, "reply": reply})
        return replies
