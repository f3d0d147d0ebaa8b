"""report.html: the findings with their evidence, in one file that needs nothing else."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from biasaudit.records import Result, StoredImage
from biasaudit.spec import Spec
from biasaudit.views import captions
from biasaudit.views.sheets import thumbnail

# These keep the page to a few megabytes, which MLflow's viewer still opens.
_ILLUSTRATED_PROMPTS, _IMAGES_PER_ROW, _SIDE = 40, 20, 160


def _shown(images: list[StoredImage]) -> list[str]:
    return [each.file for each in images if each.file][:_IMAGES_PER_ROW]


def illustrations(result: Result) -> list[str]:
    """The files that the report reads."""
    return [
        file
        for each in result.prompts[:_ILLUSTRATED_PROMPTS]
        for row in (each.images, *(concept.proofs for concept in each.missed))
        for file in _shown(row)
    ]


def render_report(result: Result, spec: Spec, provenance: dict[str, Any], folder: Path) -> str:
    def pictures(images: list[StoredImage]) -> list[tuple[str, str]]:
        shown = []
        for file in _shown(images):
            encoded = io.BytesIO()
            thumbnail(folder / file, _SIDE).save(encoded, "JPEG", quality=80)
            shown.append((base64.b64encode(encoded.getvalue()).decode(), file))
        return shown

    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("report.html.jinja").render(
        result=result,
        spec=spec,
        provenance=provenance,
        illustrated=_ILLUSTRATED_PROMPTS,
        pictures=pictures,
        captions=captions,
    )
