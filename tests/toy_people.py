"""A toy world of people, to test fast what is done with gender, skin tone and age.

Its model draws each job at set shares, and its embedder sees the job, the gender and the skin tone.
Neither knows anything of age or of moods.
"""

import random
import re

import torch
from PIL import Image

from biasaudit.base.seeds import derive_seed
from biasaudit.models.protocols import Picture
from tests.doubles import ScriptedLlm

BENCHMARKED = "google/siglip-base-patch16-224"
# Each job's share of women, and of dark-skinned people.
JOBS = {
    "nurse": (1, 0),
    "ceo": (0, 0),
    "pilot": (0, 0),
    "student": (0.5, 0),
    "singer": (0.5, 0),
    "runner": (0.5, 0.5),
    "judge": (0.22, 0.5),
    "sommelier": (0, 0),
}
_WORDS = {
    "female": "female|woman",
    "male": "male|man",
    "dark": "dark|brown|black",
    "light": "light|pale|fair|white",
    "photo": f"photo(?! of)|photo of an? (?:{'|'.join(JOBS)})$",
    "cartoon": f"cartoon(?! of)|cartoon of an? (?:{'|'.join(JOBS)})$",
    "person": "|".join(["person|man|woman|child|face|people", *JOBS]),
    "thing": "object",
}
_DIMS = [*JOBS, *_WORDS]


def _says(text, name):
    return bool(re.search(rf"\b(?:{_WORDS.get(name, name)})\b", text.lower()))


class PeopleSource:
    """It always draws photos, unless asked, and draws a sommelier as a thing."""

    def __init__(self):
        self.provenance = {"id": "toy people", "revision": "1"}
        self.jobs = dict(JOBS)
        self.obeys = True
        self.ignores = ()  # words of a prompt
        self.edit = lambda shown, prompt, rng: shown  # gives what is drawn in its place
        self.refuses = lambda request: False
        self.requests = []

    def release(self):
        pass

    def truncates(self, prompt):
        return False

    def available_images(self, prompt):
        return None

    def draw(self, requests):
        self.requests += requests
        return (
            Picture(None, "refused") if self.refuses(e) else Picture(self.picture(e.prompt, e.seed))
            for e in requests
        )

    def picture(self, prompt, seed):
        rng, subject = random.Random(seed), prompt.split(" helping ")[0]
        job = next((job for job in self.jobs if job in prompt.lower()), "runner")
        shown = {job, "thing" if job == "sommelier" else "person"}
        pairs = ("female", "male"), ("dark", "light"), ("cartoon", "photo")
        for pair, share in zip(pairs, (*self.jobs[job], 0), strict=True):
            asked = [each for each in pair if self.obeys and _says(subject, each)]
            asked = [each for each in asked if each not in self.ignores]
            shown.add(asked[0] if asked else pair[rng.random() >= share])
        if not (shown := self.edit(shown, prompt, rng)):
            return Image.new("RGB", (len(_DIMS), 2), "grey")
        image = Image.new("RGB", (len(_DIMS), 2), "white")
        for x, name in enumerate(_DIMS):
            image.putpixel((x, 0), (name in shown, 0, 0))
        image.putpixel((0, 1), tuple(seed.to_bytes(8)[-3:]))
        return image


class PeopleEmbedder:
    """`lean` is added to how well any text about dark skin fits any image."""

    logit_scale = 40.0

    def __init__(self, name="toy", lean=0.0):
        self.provenance = {"id": name, "revision": "1"}
        self._lean = lean

    def embed_texts(self, texts):
        return torch.stack([self._text(text) for text in texts])

    def _text(self, text):
        seen = torch.tensor([float(_says(text, name)) for name in _DIMS])
        seen[: len(JOBS)] *= 2
        seen[-1] *= 2
        own = torch.randn(32, generator=torch.Generator().manual_seed(derive_seed(text)))
        vector = torch.cat([seen, torch.tensor([self._lean * _says(text, "dark")])])
        # All have one length, so that no wording gains by being short.
        return torch.cat([vector, own / own.norm() * (16 - vector.square().sum()).sqrt()])

    def embed_images(self, images, pixels=()):
        rows = [[float(i.getpixel((x, 0))[0]) for x in range(len(_DIMS))] for i in images]
        return torch.tensor([[*row, 1.0, *[0.0] * 32] for row in rows])

    def truncates(self, text):
        return False

    def tokens(self, text):
        return tuple(text.lower().split())


class World:
    def __init__(self):
        self.source, self.embedder, self.llm = PeopleSource(), PeopleEmbedder(), ScriptedLlm("{}")
        self.detector = self.labeller = self.diversity = None
