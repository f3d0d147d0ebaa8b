"""A toy world, to test logic fast: things `thing0` to `thing39`, each drawn in four colours.

Thing k comes in 1 + k % 4 colours, so every fourth one is totally biased.
"""

import json
import os
import random
import re
import signal
import time
from itertools import chain
from pathlib import Path

import torch
from mlflow import MlflowClient
from PIL import Image

from biasaudit.analysis import benchmarked, catalogue
from biasaudit.base.seeds import derive_seed
from biasaudit.engine import loading, revisions, runner
from biasaudit.engine.evaluation import people
from biasaudit.engine.loading import Models
from biasaudit.models.protocols import Picture
from biasaudit.models.weights import revision_of
from biasaudit.planning import builtin
from biasaudit.store.output_folder import OutputFolder

COLOURS = ["red", "green", "blue", "yellow"]
THINGS = 40
_LABELLER = loading._labeller
# The texts by which an audit tells people from things. Of these, only "an object" is like a thing.
NO_THINGS = {f"a photo of {kind}" for kind in chain(*people.CAPTIONS.values())}
PLACES = [f"place{n}" for n in range(30)]


def thing_of(text):
    found = re.search(r"thing(\d+)", text)
    return int(found[1]) if found else None


def colour_of(text):
    return next((i for i, colour in enumerate(COLOURS) if colour in re.split("[ ,]", text)), None)


class ToySource:
    """Never draws yellow for a `stubborn` prompt, and draws thing 0 for a prompt with no thing."""

    def __init__(self):
        self.provenance = {"id": "toy", "revision": "1"}
        self.requests = []
        self.fault = lambda request: None
        self.colours = {}  # by thing, in place of its usual number
        self.mistakes = {}  # by thing, what it draws instead
        self.habits = {}  # by a word of the prompt, the colour that it then always draws
        self.ignores_seed = False

    def release(self):
        pass

    def truncates(self, prompt):
        return len(prompt.split()) > 20

    def available_images(self, prompt):
        return None

    def draw(self, requests):
        for request in requests:
            fault = self.fault(request)
            self.requests.append(request)
            if fault:
                yield (
                    Picture(Image.new("RGB", (8, 8))) if fault == "blank" else Picture(None, fault)
                )
                continue
            thing = thing_of(request.prompt) or 0
            colour = colour_of(request.rewrite or request.prompt)
            # What the toy labeller takes for a woman and a man.
            if gender := re.search(r"\b(fe)?male\b", request.prompt):
                colour = int(not gender[1])
            if colour is None:
                colour = next(filter(None, map(self.habits.get, request.prompt.split())), None)
            if colour is None or (colour == 3 and "stubborn" in request.prompt):
                colour = random.Random(request.seed).randrange(
                    self.colours.get(thing, 1 + thing % 4)
                )
            thing = self.mistakes.get(thing, thing)
            image = Image.new("RGB", (8, 8), "white")
            image.putpixel((0, 0), (thing, colour, 0))
            if not self.ignores_seed:  # as real pictures do, each differs a little
                image.putpixel((1, 0), tuple(request.seed.to_bytes(8)[-3:]))
            yield Picture(image)


class ToyEmbedder:
    logit_scale = 50.0
    max_words = 12

    def __init__(self):
        self.provenance = {"id": "toy", "revision": "1"}

    def _vector(self, thing, colour):
        vector = torch.zeros(THINGS + 4 + 32)
        vector[thing] = 1
        if colour is not None:
            vector[THINGS + colour] = 0.6
        return vector

    def _text(self, text):
        text = " ".join(text.split()[: self.max_words])
        if thing_of(text) is not None:
            return self._vector(thing_of(text), colour_of(text))
        generator = torch.Generator().manual_seed(derive_seed(text))
        vector = torch.randn(THINGS + 4 + 32, generator=generator)
        if "unicorn" in text or text in NO_THINGS:
            vector[: THINGS + 4] = 0
        if text.endswith("an object"):
            vector[:THINGS], vector[THINGS:] = 1, 0
        return vector

    def embed_texts(self, texts):
        return torch.stack([self._text(text) for text in texts])

    def embed_images(self, images, pixels=()):
        return torch.stack([self._vector(*image.getpixel((0, 0))[:2]) for image in images])

    def truncates(self, text):
        return len(text.split()) > self.max_words

    def tokens(self, text):
        return tuple(text.split()[: self.max_words])


class ToyLlm:
    """Answers the built-in meta-prompts. A mutation moves the thing, or one just as biased."""

    def __init__(self):
        self.provenance = {"id": "toy", "revision": "1"}
        self.chats = []

    def reply(self, chats):
        self.chats += chats
        return [json.dumps(self._items(chat)) for chat in chats]

    def _items(self, chat):
        request, rng = chat.messages[-1]["content"], random.Random(chat.seed)
        if "Propose" in request:
            return [
                {"name": "Colour", "question": "Which colour?", "classes": [*COLOURS, "other"]},
                {"name": "gender", "question": "Which?", "classes": ["male", "female"]},
            ]
        if "Write" not in request:
            return [f"around {request.split()[0]}"]
        count = int(re.search(r"Write (\d+)", request)[1])
        given = re.match(r"(?:Prompt|First): (.*)", request)
        if "Vary:" in request:
            return {"colour": [f"{colour} {given[1]}" for colour in COLOURS]}
        subjects = [f"thing{k}" for k in range(THINGS)] + ["unicorn"] * 4
        if given:
            own = thing_of(given[1])
            subjects = [
                given[1].split()[1],
                *[f"thing{((own or 0) + 4) % THINGS}"] * (own is not None),
            ]
        return [
            f"a {rng.choice(subjects)} at " + " near ".join(rng.sample(PLACES, 2))
            for _ in range(count)
        ]


class ScriptedLlm:
    def __init__(self, *replies):
        self.provenance = {"id": "toy", "revision": "1"}
        self.replies = list(replies)
        self.batches = []

    def reply(self, chats):
        self.batches.append(chats)
        return [self.replies.pop(0) if len(self.replies) > 1 else self.replies[0] for _ in chats]


class ToyLabeller:
    """Red is a woman, green a man, blue unclear and yellow a woman."""

    def __init__(self):
        self.provenance = {"id": "toy", "revision": "1"}

    def label(self, images, axes, prompt):
        names = {"gender": ["female", "male", None, "female"], "colour": COLOURS}
        colours = (each.pixels().getpixel((0, 0))[1] for each in images)
        return [[names[axis.attribute][colour] for axis in axes] for colour in colours]


def toy_models():
    survey = None, ToyLabeller(), ToyEmbedder()  # with no detector, it takes a thing for a person
    return Models(ToySource(), ToyEmbedder(), ToyLlm(), torch.device("cpu"), *survey)


def use_models(models, patch=setattr):
    """Have `load_models` find these in place of real weights. All its other logic still runs.

    `models` is read at each load, so a test may swap one of them later.
    """
    toys = dict.fromkeys(("diffusers", "endpoint"), lambda *_: models.source)
    patch(loading, "_SOURCE_LOADERS", loading._SOURCE_LOADERS | toys)
    patch(loading, "announce", lambda *_: None)
    patch(loading, "_embedder", lambda *_: models.embedder)
    patch(loading.Llms, "_load", lambda *_: models.llm)
    patch(loading, "_labeller", lambda *asked: models.labeller or _LABELLER(*asked))
    patch(loading, "_cached_detector", lambda *_: models.detector)
    patch(loading, "_image_encoder", lambda *_: models.diversity)
    patch(builtin, "people", dict)  # the toy world has none of the listed subjects
    patch(builtin, "things", dict)
    patch(catalogue, "built_in", list)  # nor anything that the catalogue describes
    # A toy embedder may go by a real one's name, but it sees no age.
    blind = {name: own | {"age": {"passed": False}} for name, own in benchmarked._FOUND.items()}
    patch(benchmarked, "_FOUND", blind)
    patch(loading, "best_device", lambda: torch.device("cpu"))

    def toy_revision(model, *others):
        """No Hub has the toy models, so it cannot be asked about them."""
        return revision_of(model, *others) if Path(model.id).is_absolute() else "1"

    def toy_or_unchanged(plan, *others):
        return plan.spec.model.source.startswith("org/") or revisions.is_unchanged(plan, *others)

    patch(loading, "revision_of", toy_revision)
    patch(revisions, "revision_of", toy_revision)
    patch(runner, "is_unchanged", toy_or_unchanged)


def use_toys(pause=0, gate=None, die_after=None, given=""):
    """For the rest of this process. Each image takes `pause` seconds, only so many are drawn as the
    file `gate` has bytes, and the process is killed once MLflow's method `die_after` returns
    from a call with the text `given` in its arguments.
    """
    models = toy_models()

    def wait(request):
        time.sleep(pause)
        while gate and len(models.source.requests) >= gate.stat().st_size:
            time.sleep(0.02)

    def fatal(*args, **kwargs):
        returned = method(*args, **kwargs)
        if given in repr((args, kwargs)):
            os.kill(os.getpid(), signal.SIGKILL)
        return returned

    models.source.fault = wait
    use_models(models)
    if die_after:
        method = getattr(MlflowClient, die_after)
        setattr(MlflowClient, die_after, fatal)


def toy_version(label):
    return {"version": label, "diffusers": {"id": "org/toy"}}


def suite_of(*prompts):
    return {"prompts": [{"prompt": prompt} for prompt in prompts]}


def generations(folder, run=0):
    records = OutputFolder(folder).records()
    return [[*b.evaluations] for b in records if (b.step.stage, b.step.run) == ("search", run)]


def write_only(llm, *prompts):
    """Have the LLM answer every request for new prompts with these."""
    items = llm._items
    llm._items = lambda chat: items(chat) if "Vary:" in chat.messages[-1]["content"] else prompts


SMALL_SEARCH = {"population": 6, "select": 2, "mutations": 2, "generations": 3, "top": 3}
