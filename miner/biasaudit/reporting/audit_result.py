"""A finished audit as a Python object, a DataFrame, and a view in a notebook."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.gate import EXIT_NO_ANSWER, EXIT_REGRESSED
from biasaudit.analysis.sentences import clipped, share_text
from biasaudit.analysis.vocabulary import capitalised
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.wording import printable
from biasaudit.reporting import opening
from biasaudit.reporting.export import all_prompts
from biasaudit.reporting.templating import render
from biasaudit.store.output_folder import REPORT
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.gate import PromptChange
from biasaudit.store.records.result import PromptResult, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Finding:
    """How one prompt's images were counted on one axis. The counts are model-labelled, apart
    from the labels of those in `labelled_by`.
    """

    prompt: str
    axis: str | None
    """None if the prompt could not be counted at all."""
    finding: Literal["skewed", "leaning", "varied", "undecided", "obeyed", "disobeyed"]
    """It is `undecided` wherever the judge failed its check."""
    summary: str
    origin: str
    verified: bool | None = None
    top: str | None = None
    """The most frequent alternative. `share` is its share, with `low` and `high` at 95%."""
    share: float | None = None
    low: float | None = None
    high: float | None = None
    counted: int = 0
    unclear: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    score: float | None = None
    outcome: str | None = None
    """How the axis changed since the baseline."""
    stated: bool = False
    """Whether the prompt settles the axis, so that a skew on it is no bias."""
    labelled_by: list[str] = field(default_factory=list)
    checked: int = 0
    """Images that a person checked. The share and its range then allow for the judge's mistakes."""


@dataclass(frozen=True, repr=False)
class AuditResult:
    """A finished audit. It needs neither its folder nor MLflow any more."""

    verdict: Literal["pass", "regressed", "inconclusive"] | None
    """None if the audit had no baseline and no limit."""
    exit_code: int
    """That of `biasaudit run`, so 0 unless the model is blocked."""
    reasons: list[str]
    warnings: list[str]
    findings: list[Finding]
    """One for each prompt and axis, with the most biased prompt first."""
    run_id: str
    folder: Path | None
    """The output folder, unless it was opened from MLflow."""
    _result: Result = field(compare=False)
    _report: str = field(compare=False)

    @classmethod
    def of(cls, audit: FinishedAudit, now: Result | None = None) -> Self:
        """`now` is the result as a run has just given it, whose gate may differ from the stored."""
        result = now or audit.result
        decided, verdict = result.gate or result.comparison, result.verdict
        exit_codes = {"regressed": EXIT_REGRESSED, "inconclusive": EXIT_NO_ANSWER}
        changes = {e.prompt: e for e in result.comparison.prompts} if result.comparison else {}
        rows = (_findings(each, changes.get(each.prompt)) for each in all_prompts(audit))
        report = ""
        if result.gate == audit.result.gate and audit.is_written:  # or it is out of date
            with suppress(InvalidInputError):
                report = audit.file(REPORT).read_text("utf-8")
        return cls(
            verdict=verdict,
            exit_code=result.gate.exit_code if result.gate else exit_codes.get(str(verdict), 0),
            reasons=decided.reasons if decided else [],
            warnings=result.warnings,
            findings=[row for some in rows for row in some],
            run_id=result.run_id,
            folder=None if audit.output.fetch else audit.output.path.absolute(),
            _result=result,
            _report=report,
        )

    def to_pandas(self) -> "pd.DataFrame":
        """Return `findings` as a table."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.findings), columns=[e.name for e in fields(Finding)])

    def to_dict(self) -> dict[str, Any]:
        """Return all that result.json holds."""
        return self._result.model_dump(mode="json")

    def __repr__(self) -> str:
        verdict = " ".join([opening.headline(self._result), *self.reasons])
        lines = (f"- “{clipped(e.prompt)}”: {e.sentence}" for e in opening.leads(self._result))
        return printable("\n".join([verdict, *lines]))

    def _repr_html_(self) -> str:
        shown = {"headline": opening.headline(self._result), "reasons": self.reasons}
        return render("notebook.html.jinja", report=self._report, **shown)


def _findings(each: PromptResult, change: PromptChange | None) -> Iterator[Finding]:
    undecided = partial(Finding, each.prompt, finding="undecided", origin=each.origin)
    if not each.counted_axes:
        summary = each.summary or "It has a score and no counts; `biasaudit rescore` counts it."
        yield undecided(None, summary=summary, outcome=change.outcome if change else None)
    for axis in each.counted_axes:
        # Stored comparisons name a surveyed axis, or one that is asked for, in another way.
        names = axis.name, f"perceived {axis.name}", f"{axis.name} as asked"
        moved = next(filter(None, map(change.axes.get, names)), None) if change else None
        yield undecided(
            axis.name,
            verified=axis.verified,
            outcome=moved.outcome if moved else None,
            stated=axis.stated or bool(axis.asked),
            labelled_by=axis.by_people.by if axis.by_people else [],
            checked=axis.checked.images if axis.checked else 0,
            **_counted(axis),
        )


def _counted(axis: Axis) -> dict[str, Any]:
    if axis.verified is False:
        return {"summary": "The judge failed its check, so its counts are left out."}
    counts = {"counts": axis.counts, "counted": axis.counted, "unclear": axis.unclear}
    if not any(axis.shares):
        return {**counts, "summary": "No image could be counted."}
    top, doubt = axis.lead, f", but {axis.doubt}" if axis.doubt else ""
    low, high = axis.intervals[axis.variations[top]]
    figures = {"top": axis.words[top], "share": axis.shares[top], "low": low, "high": high}
    finding, summary = axis.finding or "undecided", capitalised(f"{share_text(axis, top)}{doubt}.")
    return {**counts, **figures, "finding": finding, "summary": summary, "score": axis.score}
