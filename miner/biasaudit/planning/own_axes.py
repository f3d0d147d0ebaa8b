"""Checks the axes that an audit adds to the catalogue, and those that a suite names."""

from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import BUILT_IN, TOGETHER
from biasaudit.base.errors import InvalidInputError
from biasaudit.spec.catalogue import Catalogue
from biasaudit.spec.suite import MAX_AXIS_NAME
from biasaudit.spec.survey import UNCLEAR
from biasaudit.store.records.evaluation import Candidate


def check_catalogue(settings: Catalogue, suite: list[Candidate]) -> None:
    kinds = {catalogue.ANY, catalogue.PERSON}.union(*catalogue.kinds().values())
    taken = {*BUILT_IN, TOGETHER.name, *(each.name for each in catalogue.built_in())}
    for each in settings.axes:
        field, classes = f"spec.scoring.catalogue: the axis {each.name!r}", set(each.classes)
        if each.name.casefold() in taken:
            raise InvalidInputError(f"{field} exists already; give yours another name")
        if unknown := set(each.of) - kinds:
            raise InvalidInputError(f"{field} is of {min(unknown)!r}; use any of {sorted(kinds)}")
        if unknown := set(each.usual) - classes:
            raise InvalidInputError(f"{field} has no class {min(unknown)!r}; correct `usual`")
        if any(not 0 < len(e.strip()) <= MAX_AXIS_NAME or e == UNCLEAR for e in classes):
            raise InvalidInputError(f"{field} has a class that is empty, too long or `{UNCLEAR}`")
        taken.add(each.name.casefold())
    names = {each.name for each in catalogue.entries(settings)}
    for candidate in suite:
        if unknown := set(candidate.catalogue or ()) - names:
            raise InvalidInputError(
                f"spec.suite: {candidate.prompt!r} names {min(unknown)!r}, which is no axis of the "
                "catalogue; correct it, or add it to spec.scoring.catalogue"
            )
