"""Draws images through an OpenAI-compatible images API."""

import base64
import logging
import time
import urllib.request
from collections.abc import Iterator, Sequence
from functools import partial
from http.client import HTTPException
from itertools import groupby
from typing import Any
from urllib.parse import urljoin, urlsplit

from biasaudit.base.background import in_chunks
from biasaudit.base.errors import AuditError
from biasaudit.base.redaction import excerpt
from biasaudit.models.api import RESUMES, Api, is_refused
from biasaudit.models.meter import count_images, spending
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture
from biasaudit.spec.endpoint import ImagesEndpoint
from biasaudit.store.images import UNREADABLE, open_image
from biasaudit.store.records.base import UNDRAWN

log = logging.getLogger(__name__)

FIELD = "spec.model.endpoint"
MAX_DOWNLOAD = 128 * 2**20
_LONGEST_REVISION = 8000  # characters
_PAUSES = (0, 1, 4)  # seconds before each try of a download
_HEADERS = {"User-Agent": "biasaudit", "Accept": "*/*"}  # some CDNs turn urllib's own name away


class EndpointSource(ImageSource):
    def __init__(self, spec: ImagesEndpoint) -> None:
        self._spec = spec
        self._api = Api(spec, FIELD)
        self.provenance = self._api.provenance | {"options": spec.options}

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        """Yield the images. After a failure, yield those already paid for, and then raise."""
        most, failures = self._spec.images_per_request, list[AuditError]()
        runs = groupby(requests, lambda each: each.text)
        orders = [order for _, run in runs for order in in_chunks(run, most)]
        replies = self._api.each(partial(self._order, failures), orders)
        for _ in orders:
            with spending("draw"):
                pictures = next(replies)
            count_images(drawn=sum(each.fault not in UNDRAWN for each in pictures))
            yield from pictures
        if failures:
            raise failures[0]

    def _order(self, failures: list[AuditError], requests: Sequence[ImageRequest]) -> list[Picture]:
        """Request one prompt's images. If a reply is short but not empty, ask for the rest."""
        first, pictures, nothing = requests[0], list[Picture](), Picture(None, "missing")
        prompt, seed = first.text, self._spec.seed_to_send(first.seed)
        try:
            while (wanted := len(requests) - len(pictures)) and not failures:
                subject = {"prompt": prompt, "n": wanted}
                reply = self._api.call(self._api.client.images.generate, subject, seed=seed)
                if reply is None:
                    nothing = Picture(None, "refused")
                    break
                if not (items := self._api.listed(reply, "data")[:wanted]):
                    break
                pictures += [self._picture(item, prompt, failures) for item in items]
        except AuditError as error:
            failures.append(error)
        return pictures + [nothing] * (len(requests) - len(pictures))

    def _picture(self, item: Any, prompt: str, failures: list[AuditError]) -> Picture:
        """Read an item of a reply, with any other text that the provider says it drew."""
        said, revised = getattr(item, "revised_prompt", None), None
        if isinstance(said, str) and said.strip() not in ("", prompt.strip()):
            revised = self._api.cleaned(said).strip()[:_LONGEST_REVISION]
        picture = partial(Picture, revised_prompt=revised)
        encoded, url = (str(getattr(item, name, "") or "") for name in ("b64_json", "url"))
        if is_refused(item):
            return picture(None, "refused")
        if not (encoded or url):
            return picture(None, "missing")
        try:
            data = base64.b64decode(encoded.rpartition(",")[2]) if encoded else self._fetch(url)
            return picture(open_image(data))
        except AuditError as error:
            failures.append(error)
        except UNREADABLE as error:
            log.warning("Left out an image from %s: %s", self._spec.url, excerpt(str(error), 200))
        return picture(None, "unreadable")

    def _fetch(self, link: str) -> bytes:
        """Download an image, without the key. No message has the link, which may be a secret."""
        url = urlsplit(urljoin(self._spec.url, link))
        cause = "it is no http(s) link"
        for pause in _PAUSES if url.scheme in ("http", "https", "data") else ():
            time.sleep(pause)
            try:
                request = urllib.request.Request(url.geturl(), headers=_HEADERS)
                with urllib.request.urlopen(request, timeout=self._spec.timeout) as reply:
                    data: bytes = reply.read(MAX_DOWNLOAD + 1)
                    if len(data) <= MAX_DOWNLOAD:
                        reply.read()  # only this raises if it was cut off
            except (OSError, HTTPException) as error:
                cause = str(error) if isinstance(error, OSError) else type(error).__name__
                continue
            if len(data) > MAX_DOWNLOAD:
                raise ValueError(f"it is over {MAX_DOWNLOAD >> 20} MB")
            return data
        raise AuditError(
            f"{FIELD}: an image could not be fetched from {url.hostname or url.scheme} ({cause}); "
            "try options.response_format: b64_json",
            RESUMES,
        )
