"""Puts people's decisions at the top of a report, whichever release made it."""

import re
from collections.abc import Sequence

from biasaudit.reporting.templating import render
from biasaudit.store.records.result import Review

# A user's text is escaped, so it can hold neither of these tags.
_PLACE = re.compile("</h1>(?:<aside .*?</aside>)?", re.DOTALL)


def signed(report: str, reviews: Sequence[Review]) -> str:
    block = render("sign_off.html.jinja", reviews=reviews)
    return _PLACE.sub(lambda _: f"</h1>{block}", report, count=1)
