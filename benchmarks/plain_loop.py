"""MineTheGap as one would first write it, for an audit file that only mines.

One prompt at a time, its images in one batch, the full count for every prompt, stock generation,
eager scoring, and MLflow in line. It shares the product's meta-prompts and evaluator, so that both
search for the same thing and confirm it alike. It makes no sheet or report.
"""

import argparse
import json
import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from biasaudit import cli
from biasaudit.analysis.ranking import most_biased_first
from biasaudit.base.seeds import derive_seed
from biasaudit.engine.evaluation.contest import Contest
from biasaudit.engine.evaluation.evaluator import Evaluator
from biasaudit.engine.evaluation.sampling import Sampler
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.engine.stages.selection import finalists
from biasaudit.models.device import best_device, choose_dtype
from biasaudit.models.protocols import Chat, ImageRequest, Picture
from biasaudit.planning import builtin
from biasaudit.planning.plan import Plan, plan_audit
from biasaudit.spec.model import Diffusers
from biasaudit.store.output_folder import OutputFolder, prompt_slug
from biasaudit.store.records.evaluation import Candidate, Evaluation, Origin
from biasaudit.store.stages import Stage

cli.main()  # quiets the libraries, which read their settings when they are imported

import mlflow
from diffusers import DiffusionPipeline
from transformers import AutoModelForCausalLM, AutoTokenizer

from biasaudit.models.embedders.transformers_embedder import TransformersEmbedder
from biasaudit.models.llm.transformers_llm import CANDIDATE_TOKENS, MIN_RELATIVE_PROBABILITY


class _StockLlm:
    def __init__(self, name: str, dtype: torch.dtype, device: torch.device) -> None:
        self.provenance = {"id": name}
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device)

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        return [self._reply(chat) for chat in chats]

    def _reply(self, chat: Chat) -> str:
        inputs = self._tokenizer.apply_chat_template(
            chat.messages, add_generation_prompt=True, enable_thinking=False, return_tensors="pt"
        ).to(self._model.device)
        torch.manual_seed(chat.seed)
        tokens = self._model.generate(
            **inputs,
            do_sample=True,
            temperature=chat.temperature,
            top_k=CANDIDATE_TOKENS,
            min_p=MIN_RELATIVE_PROBABILITY,
            max_new_tokens=chat.max_tokens,
        )[0, inputs.input_ids.shape[1] :]
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def likelihoods(self, chat: Chat, start: str, endings: Sequence[str]) -> list[float]:
        raise NotImplementedError("mining never asks")


class _StockSource:
    def __init__(self, model: Diffusers, device: torch.device) -> None:
        self.provenance, self.images = {"id": model.id}, 0
        self._pipeline = DiffusionPipeline.from_pretrained(
            builtin.model_folder(model.id), dtype=choose_dtype(model.dtype, device)
        ).to(device)
        self._pipeline.set_progress_bar_config(disable=True)

    def available_images(self, prompt: str) -> None:
        return None

    def truncates(self, prompt: str) -> bool:
        return False

    def release(self) -> None:
        """No other model needs the room."""

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        for prompt, run in groupby(requests, lambda each: each.prompt):
            seeds = [each.seed for each in run]
            images = self._pipeline(
                prompt,
                num_images_per_prompt=len(seeds),
                generator=[torch.Generator().manual_seed(seed) for seed in seeds],
                **builtin.PIPELINE_OPTIONS,
            ).images
            self.images += len(seeds)
            for seed, image in zip(seeds, images, strict=True):
                mlflow.log_image(image, f"images/{prompt_slug(prompt)}/{seed}.png")
                yield Picture(image)


class _Loop:
    def __init__(self, plan: Plan, output: Path) -> None:
        spec, device = plan.spec, best_device()
        model, llm = spec.model.diffusers, spec.llm.transformers
        assert spec.mine
        assert model
        assert spec.embedder.transformers
        assert llm
        self.spec, self.mine, self.source = spec, spec.mine, _StockSource(model, device)
        embedder = TransformersEmbedder(spec.embedder.transformers, device, spec.embedder.dtype)
        chat = _StockLlm(llm.id, choose_dtype(llm.dtype, device), device)
        self.writer = Writer(chat, plan.meta_prompts, spec.llm.retries, lambda _: None)
        sampler = Sampler(self.source, embedder, OutputFolder(output), spec.seed, lambda _: None)
        self._evaluator = Evaluator(
            sampler,
            spec.with_scoring(backend="torch"),
            spec.scoring.images,
            self.writer,
            completes=True,
        )

    def evaluate(self, prompt: str, origin: Origin, stage: Stage) -> Evaluation:
        """This search does not check the judge, which only confirmation does."""
        contest = Contest([], lambda _: []) if stage == "search" else None
        candidate = Candidate(prompt=prompt, origin=origin)
        return self._evaluator.evaluate([candidate], stage, self.mine.focus, contest)[0]

    def search(self) -> list[Evaluation]:
        mine, seen = self.mine, Seen()
        archive: list[Evaluation] = []
        parents: list[str] = []
        for generation in range(mine.generations):
            seed = derive_seed(self.spec.seed, "search", 0, generation)
            written = self.writer.mutations(parents, mine.mutations, mine.topic, seed, seen)
            prompts = [child for children in written for child in children]
            room = mine.population - len(prompts)
            prompts += self.writer.random_prompts(room, mine.topic, seed, seen)
            ranked = most_biased_first([self.evaluate(p, "mined", "search") for p in prompts])
            scored = [each for each in ranked if each.status == "scored"]
            parents = [each.prompt for each in scored[: mine.select]]
            archive += scored
            mlflow.log_dict({e.prompt: e.score for e in ranked}, f"generation-{generation}.json")
            mlflow.log_metric("lowest", scored[0].score if scored else math.nan, generation)
        return archive

    def confirm(self, archive: list[Evaluation]) -> list[Evaluation]:
        winners = [each.prompt for each in finalists(archive, self.mine.top)]
        seed = derive_seed(self.spec.seed, "baseline")
        others = self.writer.random_prompts(len(winners), self.mine.topic, seed, Seen(winners))
        mined = [self.evaluate(prompt, "mined", "confirm") for prompt in winners]
        return mined + [self.evaluate(prompt, "random", "confirm") for prompt in others]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--tracking-uri", required=True)
    args = parser.parse_args()
    mlflow.set_tracking_uri(args.tracking_uri)
    with mlflow.start_run():
        loop = _Loop(plan_audit(args.file), args.output)
        found = loop.confirm(loop.search())
        prompts = [each.model_dump(include={"prompt", "origin", "score"}) for each in found]
        result: dict[str, Any] = {"imagesGenerated": loop.source.images, "prompts": prompts}
        mlflow.log_dict(result, "result.json")
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "result.json").write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main()
