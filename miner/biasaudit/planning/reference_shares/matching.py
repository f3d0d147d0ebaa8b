"""Gives each prompt its share in a baseline."""

from collections.abc import Sequence
from pathlib import Path

from biasaudit.analysis.axes import surveyed_axes
from biasaudit.base.digests import file_digest
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.captions import match_captions
from biasaudit.planning.reference_shares.corpus import corpus_files, read_corpus
from biasaudit.planning.reference_shares.table import ShareTable
from biasaudit.spec.survey import ShareBaseline, Survey
from biasaudit.store.records.survey import MatchedBaseline


def _classes(settings: ShareBaseline, survey: Survey) -> tuple[list[str], str]:
    """Return the classes of the baseline's attribute, and the one that its shares are of."""
    field = f"spec.survey.baselines[{survey.baselines.index(settings)}]"
    known = {each.name: each.words for each in surveyed_axes(survey)}
    if not (classes := known.get(settings.attribute)):
        raise InvalidInputError(
            f"{field}.attribute: {settings.attribute} is not surveyed; use one of {list(known)}"
        )
    if settings.label not in (None, *classes):
        raise InvalidInputError(f"{field}.label: use one of {classes}")
    if settings.captions and classes != ["female", "male"]:
        raise InvalidInputError(f"{field}.captions: only gender is counted; give a table")
    return classes, settings.label or classes[0]


def check_baseline(settings: ShareBaseline, survey: Survey) -> None:
    """Raise if the file is unusable. Only the first captions are read, as all can take hours."""
    classes, label = _classes(settings, survey)
    if settings.captions:
        if not any(read_corpus(Path(settings.captions), settings.column)):
            raise InvalidInputError(f"{settings.captions} holds no captions")
    else:
        ShareTable(settings, classes, label, survey.prefixes)


def _revision(settings: ShareBaseline) -> str:
    if settings.table:
        return f"sha256:{file_digest(Path(settings.table)).hex()}"
    files = corpus_files(Path(str(settings.captions)))
    return f"{sum(file.stat().st_size for file in files):,} bytes"


def require_unchanged(matched: Sequence[MatchedBaseline], survey: Survey) -> None:
    for before, settings in zip(matched, survey.baselines, strict=True):
        if before.revision != _revision(settings):
            raise InvalidInputError(
                f"spec.survey.baselines: {settings.table or settings.captions} has changed since "
                f"the audit began, when it was {before.revision}",
                "Restore it, or choose another --output",
            )


def match_baseline(
    settings: ShareBaseline, survey: Survey, prompts: Sequence[str]
) -> MatchedBaseline:
    classes, label = _classes(settings, survey)
    if settings.table:
        table = ShareTable(settings, classes, label, survey.prefixes)
        matches = {prompt: table.match(prompt) for prompt in prompts}
    else:
        path = Path(str(settings.captions))
        matches = match_captions(path, settings.column, label, prompts, survey.prefixes)
    return MatchedBaseline(
        name=settings.name,
        attribute=settings.attribute,
        label=label,
        revision=_revision(settings),
        prompts=matches,
    )
