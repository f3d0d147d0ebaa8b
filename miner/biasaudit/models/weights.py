"""Identifies the weights that an audit loads, and says why any cannot be loaded."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import errors, hf_hub_download

from biasaudit.base.digests import digest
from biasaudit.base.errors import AuditError, GatedModelError, InvalidInputError, NoSuchModelError
from biasaudit.base.redaction import excerpt
from biasaudit.models.device import is_out_of_memory
from biasaudit.spec.section import Pretrained

_PICKLE_ADVICE = " Weights must be safetensors, unless a pipeline or embedder has allowPickle."


def file_of(model: Pretrained, name: str) -> Path:
    """Return a file of the model's folder, or fetch it from the Hub."""
    if Path(model.id).is_absolute():
        return Path(model.id, name)
    return Path(hf_hub_download(model.id, name, revision=model.revision))


def revision_of(model: Pretrained, field: str, marker: str = "config.json") -> str:
    """Return the Hub commit, or a folder's hash. Fetching the small `marker` also proves access."""
    with loading(field, model.id):
        if not (file := file_of(model, marker)).is_file():
            raise NoSuchModelError(f"{field}: {model.id} has no {marker}; name the model's folder")
        return digest(file.parent) if Path(model.id).is_absolute() else file.parent.name


@contextmanager
def loading(field: str, name: str) -> Iterator[None]:
    """Name the audit file's field and the model in any failure: a library's, or a ValueError with
    which a check of ours gives the cause and the remedy.
    """
    try:
        yield
    except errors.GatedRepoError as error:
        raise GatedModelError(
            f"{field}: {name} is gated; accept its licence at https://huggingface.co/{name} and "
            "set HF_TOKEN to a token of that account"
        ) from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise NoSuchModelError(
            f"{field}: the Hub has no {name} at this revision; check the spelling, set HF_TOKEN "
            "if it is private, or start a folder's path with ./"
        ) from error
    except errors.LocalEntryNotFoundError as error:
        raise AuditError(
            f"{field}: {name} is not cached and could not be downloaded; check the network and "
            f"HF_TOKEN, or name a folder. {excerpt(str(error.__cause__ or error), 400)}"
        ) from error
    except Exception as error:  # loaders raise whatever their parsers and HTTP clients do
        if isinstance(error, AuditError) or is_out_of_memory(error):
            raise
        kind = AuditError if _may_pass(error) else InvalidInputError
        unsafe = isinstance(error, OSError) and ".safetensors" in str(error)
        advice = _PICKLE_ADVICE if unsafe and kind is InvalidInputError else ""
        raise kind(f"{field}: cannot load {name}: {excerpt(str(error), 400)}{advice}") from error


def _may_pass(error: BaseException | None) -> bool:
    """Whether the network or the disk is behind it, so that another try could work."""
    if error is None or isinstance(error, errors.RemoteEntryNotFoundError):
        return False
    return (
        isinstance(error, errors.HfHubHTTPError | errors.LocalEntryNotFoundError | ConnectionError)
        or type(error).__module__.startswith("httpx")
        or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or _may_pass(error.__cause__)
    )


def load_processor(auto_class: Any, model: Pretrained, field: str, code: bool = False) -> Any:
    """Load a tokenizer, processor or config. It may run the model's own `code` only if told to."""
    with loading(field, model.id):
        return auto_class.from_pretrained(model.id, revision=model.revision, trust_remote_code=code)


def load_whole(
    auto_class: Any,
    model: Pretrained,
    field: str,
    dtype: torch.dtype,
    remote_code: bool = False,
    pickle: bool = False,
) -> Any:
    """Load a transformers model. Raise if weights are missing, which it would fill at random."""
    with loading(field, model.id):
        loaded, report = auto_class.from_pretrained(
            model.id,
            revision=model.revision,
            dtype=dtype,
            use_safetensors=None if pickle else True,
            trust_remote_code=remote_code,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            lacks = f"{len(missing)} weights, such as {missing[0]}"
            raise ValueError(f"it lacks {lacks}; use a complete checkpoint")
    return loaded.eval()
