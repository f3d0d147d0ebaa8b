"""Holds a hosted model to its budget, and keeps what it drew for a step that is not finished."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from biasaudit.base.cache import key_of
from biasaudit.base.errors import BudgetError
from biasaudit.models.meter import count_images
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture, Wrapper
from biasaudit.spec.model import Model
from biasaudit.store.output_folder import BOUGHT, OutputFolder
from biasaudit.store.records.step import Step


class BudgetedSource(Wrapper[ImageSource]):
    """Counts paid images: those in the records, and a file for each of the step in progress."""

    def __init__(
        self, source: ImageSource, model: Model, output: OutputFolder, shards: int
    ) -> None:
        assert model.endpoint
        super().__init__(source)
        self._spec, most = model.endpoint, model.endpoint.max_images
        self._budget = most and max(most // shards, 1)
        # The spec may still change while no step is finished.
        incidental: Any = {"endpoint": {*self._spec.incidental}, "name": True, "version": True}
        self._identity = key_of(source.provenance, model.model_dump(exclude=incidental))
        self._output = output
        own = (record for record in output.records() if not record.step.traits.other_model)
        self._spent = sum(record.spent.images_drawn for record in own if record.spent)
        self._folder = output.path / BOUGHT

    def start(self, step: Step) -> None:
        """Count the images that an unfinished attempt at this step already paid for."""
        self._folder = self._output.path / BOUGHT / step.name
        earlier = len(list(self._folder.glob("[!.]*")))
        count_images(drawn=earlier)
        self._spent += earlier

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        files = [self._folder / key_of(self._identity, each.prompt, each.seed) for each in requests]
        kept = [file.exists() for file in files]
        new = [each for each, known in zip(requests, kept, strict=True) if not known]
        if new and (budget := self._budget) and self._spent + len(new) > budget:
            raise BudgetError(
                f"spec.model.endpoint.maxImages: {self._spent:,} of {budget:,} images are spent, "
                f"and the audit needs {len(new):,} more to go on, so it is incomplete",
                "Raise it, and the same command resumes",
            )
        drawn = self._inner.draw(new)
        for each, file, known in zip(requests, files, kept, strict=True):
            picture = _read(file) if known else self._keep(file, next(drawn))
            yield replace(picture, hosted=True, seed=self._spec.seed_to_send(each.seed))
        next(drawn, None)  # which raises any failure

    def _keep(self, file: Path, picture: Picture) -> Picture:
        """Save a paid image. An empty file stands for one that cannot be read."""
        if picture.image or picture.fault == "unreadable":
            self._spent += 1
            with self._output.writing(str(file.relative_to(self._output.path))) as partial:
                partial.touch()
                if picture.image:
                    (texts := PngInfo()).add_itxt("rewrite", picture.rewrite or "")
                    texts.add_itxt("revised_prompt", picture.revised_prompt or "")
                    picture.image.save(partial, "PNG", compress_level=1, pnginfo=texts)
        return picture


def _read(file: Path) -> Picture:
    if not file.stat().st_size:
        return Picture(None, "unreadable")
    with Image.open(file, formats=["PNG"]) as image:
        return Picture(
            image.convert("RGB"),
            rewrite=str(image.info["rewrite"]) or None,
            revised_prompt=str(image.info.get("revised_prompt", "")) or None,
        )
