"""Reads a prompt's table of labels, as any release stored it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from biasaudit.store.output_folder import OutputFolder, labelled_in
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label, Table


def table_of(each: Evaluation, file: Callable[[str], Path], labeller: str, by: str = "") -> Table:
    """Read a prompt's table. Before there was one, only a survey's rows had a file, whose judge was
    `labeller`, and those of the embedder, `by`, were kept in their axes.
    """
    if each.pool:
        from biasaudit.store import columns  # which the command line starts without

        path, files = file(str(each.labels)), {image.identity: image.file for image in each.images}
        found = columns.read(path, each.prompt)
        return tuple(columns.labels_of(found, columns.judges_in(path), files))
    lines = labelled_in(file(each.labels_file)) if each.labels_file else []
    names = {a.surveyed_as: a.key for a in each.axes if a.by_labeller and not each.labels}
    rows = [r._replace(axis=names.get(r.axis, r.axis)) for e in lines for r in e.rows(labeller)]
    for axis in (axis for axis in each.axes if not (each.labels or axis.by_labeller)):
        rows += [
            Label(image, axis.key, None, by, dropped="unclear")
            if choice is None
            else Label(image, axis.key, axis.words[choice], by)
            for image, choice in zip(each.used_images, axis.choices, strict=False)
        ]
    return tuple(rows)


def tables_in(output: OutputFolder) -> Callable[[Evaluation], Table]:
    """Return a reader of this folder's tables, for what does not name their judges."""
    return partial(table_of, file=output.fetched, labeller="")
