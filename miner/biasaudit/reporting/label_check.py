"""A labeller's agreement with a user's own labels, in the terminal."""

from collections import Counter
from collections.abc import Sequence

from biasaudit.analysis.answers.agreement import Agreement, Judged, Matched
from biasaudit.analysis.vocabulary import some_of
from biasaudit.reporting.survey_captions import number, with_interval
from biasaudit.reporting.terminal import print_table, say
from biasaudit.store.records.survey import NOTICE


def _row(title: str, judged: Sequence[Judged], classes: Sequence[str]) -> list[str]:
    each = Agreement(judged, classes)
    kappa = number(each.kappa)
    if each.kappa is not None and (interval := each.kappa_interval()):
        kappa = with_interval(each.kappa, interval, ".2f")
    kept, accuracy = number(each.kept, ".0%"), number(each.accuracy, ".0%")
    return [title, f"{len(judged):,}", kept, accuracy, kappa]


def _print_confusion(title: str, judged: Sequence[Judged], classes: Sequence[str]) -> None:
    confusion = Agreement(judged, classes).confusion
    theirs, ours = (
        [label for label in classes if label in seen] + sorted(seen.difference(classes))
        for seen in map(set, zip(*confusion, strict=True))
    )
    rows = ([label, *(str(confusion[label, other]) for other in ours)] for label in theirs)
    print_table([f"{title}: yours down, the model's across", *ours], rows)


def _listed(labels: Counter[str]) -> str:
    return some_of([f"{label[:60]} ({count:,})" for label, count in labels.most_common()], 10)


def print_label_check(matched: Matched, axis: str, by: str | None) -> None:
    judged, classes = matched.judged, matched.classes
    groups = [("All", judged)]
    for name in sorted({each.group for each in judged}) if by else []:
        groups.append((f"{by}: {name}", [each for each in judged if each.group == name]))
    headers = (f"Perceived {axis}", "Images", "Kept", "Accuracy", "Kappa (95% interval)")
    print_table(headers, [_row(*group, classes) for group in groups])
    for group in groups:
        _print_confusion(*group, classes)
    say(
        "Kept: of the images to which you gave a class, those that the judge counted. Accuracy "
        f"and kappa are over all that it counted. {NOTICE}"
    )
    if matched.unmatched:
        say(f"{matched.unmatched:,} of your rows name no image that was counted on it.")
    if matched.left_out:
        say(f"Left out, as they could be more than one class: {_listed(matched.left_out)}.")
    if unknown := Counter(each.theirs for each in judged if each.theirs not in classes):
        say(
            f"These labels are no class, so they count against the labeller: {_listed(unknown)}. "
            f"If one means any of {', '.join(classes)}, say so with --rename LABEL=CLASS.",
            style="yellow",
        )
