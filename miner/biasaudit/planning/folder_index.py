"""Lists which images of a folder belong to which prompt, without decoding any."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from biasaudit.analysis.folder_labels import read_labels
from biasaudit.analysis.language.negatives import merged
from biasaudit.base.digests import file_digest
from biasaudit.base.errors import InvalidInputError
from biasaudit.base.seeds import derive_seed
from biasaudit.planning import archives
from biasaudit.planning.folder_layouts import PATH_FIELD, list_folder, prompt_key
from biasaudit.planning.image_prompts import negative_prompt
from biasaudit.spec.sources import Folder, PromptsFrom

LABELS_PART = "+labels:"
_NEGATIVES_READ = 16  # images of a prompt. One that all of these lack is too rare to make a skew
_END = 2**14  # bytes of a file, which reach past a tar's padding


class FolderIndex:
    """Lists a folder's images by prompt. Case, spacing and underscores do not matter.

    The images that have one of the user's labels are listed too, as if that label were a prompt.
    """

    def __init__(
        self,
        root: Path,
        labels: str | None = None,
        field: str = PATH_FIELD,
        prompts_from: PromptsFrom | None = None,
        is_pooled: bool = False,
    ) -> None:
        if not root.is_dir():
            raise InvalidInputError(f"{field}: {root} is a file; name its folder")
        self.root, self.is_pooled = root, is_pooled
        listing = list_folder(root, prompts_from, field)
        self._left_out, self._doubts = listing.left_out, listing.doubts
        self.groups, self._negatives = listing.groups, listing.negatives
        self.images = [*dict.fromkeys(listing.used)]
        """Each prompt with the path of an image, in the order in which they are stored."""
        if not self.images:
            raise InvalidInputError(
                f"{field}: {root} holds no images by prompt; give each prompt a "
                "sub-folder with its images directly inside, or list them in a metadata.csv"
                + "".join(f". {notice}" for notice in self.notices())
            )
        paths = (Path(path) for _, path in self.images)
        self._labelled = read_labels(Path(labels), [*paths]) if labels else {}

    @classmethod
    def of(cls, settings: Folder) -> Self:
        path, is_pooled = Path(settings.path), bool(settings.pool)
        return cls(path, settings.labels, prompts_from=settings.prompts_from, is_pooled=is_pooled)

    @cached_property
    def prompts(self) -> list[str]:
        firsts: dict[str, str] = {}
        for prompt, _ in self.images:
            firsts.setdefault(prompt_key(prompt), prompt)
        return [*firsts.values()]

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        files = {prompt_key(name): paths for name, paths in self._labelled.items()}
        for prompt, path in self.images:
            files.setdefault(prompt_key(prompt), set()).add(Path(path))
        # Shuffled, because an audit may take only some, and names often sort by content.
        return {
            key: sorted(paths, key=lambda path: derive_seed(path.relative_to(self.root).as_posix()))
            for key, paths in files.items()
        }

    @property
    def left_out(self) -> dict[str, int]:
        """How many images have no prompt, by the reason."""
        return dict(Counter(self._left_out.values()))

    def notices(self) -> Iterator[str]:
        """Yield a warning for each reason that leaves images out, and for each doubtful reading."""
        for reason, count in self.left_out.items():
            total = len({path for _, path in self.images}) + len(self._left_out)
            first = next(file for file, why in self._left_out.items() if why == reason)
            yield (
                f"{count:,} of {total:,} images in {self.root}, such as "
                f"{Path(first).relative_to(self.root)}, are left out: {reason}"
            )
        yield from self._doubts

    def __contains__(self, prompt: str) -> bool:
        return prompt_key(prompt) in self._files

    def files(self, prompt: str) -> list[Path]:
        return self._files[prompt_key(prompt)]

    def negatives(self, paths: Sequence[str]) -> Iterator[str]:
        """Return each image's negative prompt, from its row or else from its own file."""
        contents = archives.contents(path for path in paths if path not in self._negatives)
        return (self._negatives.get(path) or negative_prompt(next(contents)) for path in paths)

    def negatives_of(self, prompts: Sequence[str]) -> list[str | None]:
        """Return, for each prompt, the negative prompts of a sample of its images as one."""
        samples = [[*map(str, self.files(prompt)[:_NEGATIVES_READ])] for prompt in prompts]
        wanted = {path for sample in samples for path in sample}
        # In the stored order, since a compressed shard is read from its start at each step back.
        paths = [*dict.fromkeys(path for _, path in self.images if path in wanted)]
        found = dict(zip(paths, self.negatives(paths), strict=True))
        return [merged(map(found.get, sample)) for sample in samples]

    @cached_property
    def revision(self) -> str:
        """A hash of each prompt's images. The user's labels and the rows' negative prompts, which
        are no part of the images, have their own after it.
        """
        labels = LABELS_PART + self._digest(sorted(self._labelled)) if self._labelled else ""
        if self._negatives:
            said = hashlib.sha256()
            for _, path in self.images:
                said.update(self._negatives.get(path, "").encode() + b"\n")
            labels += LABELS_PART + said.hexdigest()
        images = self._quick_digest() if self.is_pooled else self._digest(self.prompts)
        return f"sha256:{images}{labels}"

    def _digest(self, prompts: Sequence[str]) -> str:
        combined, digest_of = hashlib.sha256(), cache(file_digest)  # a shard holds many images
        for prompt in prompts:
            files = sorted(self._labelled[prompt]) if self.is_pooled else self.files(prompt)
            for file, (holder, _) in zip(files, archives.split(map(str, files)), strict=True):
                combined.update(repr((prompt, file.relative_to(self.root).as_posix())).encode())
                with suppress(OSError):  # it is left out as unreadable when its turn comes
                    combined.update(digest_of(Path(holder)))
        return combined.hexdigest()

    def _quick_digest(self) -> str:
        """Hash each file's size and end, as every pod would otherwise read all of the traffic."""
        combined, start, last = hashlib.sha256(), len(str(self.root)), ""
        files = archives.split(path for _, path in self.images)
        for (prompt, path), (file, _) in zip(self.images, files, strict=True):
            combined.update(repr((prompt, path[start:], self.groups.get(path))).encode())
            if last != (last := file):
                with suppress(OSError), Path(file).open("rb") as stream:
                    stream.seek(max((size := os.fstat(stream.fileno()).st_size) - _END, 0))
                    combined.update(b"%d " % size + stream.read())
        return combined.hexdigest()
