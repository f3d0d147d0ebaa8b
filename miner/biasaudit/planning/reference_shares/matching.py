"""Gives each prompt its share in a baseline."""

from collections.abc import Sequence
from pathlib import Path

from biasaudit.analysis.axes import surveyed_axes
from biasaudit.base.digests import file_digest
from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.captions import corpus_files, match_captions
from biasaudit.planning.reference_shares.share_file import ShareFile
from biasaudit.planning.reference_shares.table import match_rows
from biasaudit.spec.survey import ShareBaseline, Survey
from biasaudit.store.records.survey import MatchedBaseline


def match_baseline(
    settings: ShareBaseline, survey: Survey, prompts: Sequence[str]
) -> MatchedBaseline:
    field = f"spec.survey.baselines[{survey.baselines.index(settings)}]"
    known = {each.name: each.words for each in surveyed_axes(survey)}
    if not (classes := known.get(settings.attribute)):
        raise InvalidInputError(
            f"{field}.attribute: {settings.attribute} is not surveyed; use one of {list(known)}"
        )
    if (label := settings.label or classes[0]) not in classes:
        raise InvalidInputError(f"{field}.label: use one of {classes}")
    if not settings.captions:
        table = ShareFile(settings, classes, label).rows()
        matches = match_rows(table, settings, prompts, survey.prefixes)
    elif classes == ["female", "male"]:
        path = Path(settings.captions)
        matches = match_captions(path, settings.column, label, prompts, survey.prefixes)
    else:
        raise InvalidInputError(f"{field}.captions: only gender is counted; give a table")
    own = settings.model_dump(include={"name", "attribute"})
    return MatchedBaseline(**own, label=label, revision=_revision(settings), prompts=matches)


def check_baseline(settings: ShareBaseline, survey: Survey) -> None:
    """Raise if the file is unusable."""
    match_baseline(settings, survey, [])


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
