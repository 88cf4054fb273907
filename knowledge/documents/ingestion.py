"""Ingests the files and folders that are named at the shell, at once and with no worker."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.errors import Refused
from core.text import counted, printable, storable
from integrations.provider import ModelUnavailable
from knowledge.documents.editions import keep_separate
from knowledge.documents.readers import READERS, can_read
from knowledge.documents.store import Stage, ingest
from knowledge.models import Document
from tenants.models import Namespace

# Files that come with a manual's pages. They are skipped without a message.
_ASSETS = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js", ".woff", ".woff2", ".ttf"}


@dataclass(frozen=True)
class IngestResult:
    text: str
    is_refused: bool = False

    def __str__(self) -> str:
        return printable(storable(self.text))


def ingest_paths(
    *,
    namespace: Namespace,
    paths: Sequence[Path],
    actor: str,
    doc_id: str = "",
    separate: bool = False,
    progress: Callable[[str, Stage, int, int], object] = lambda label, stage, done, total: None,
) -> Iterator[IngestResult]:
    """A file's id is its name, or its path within the folder, without the extension. A refusal stops no other file.

    With `separate`, a file that looks like a new edition of another document goes into search all the same.
    """
    if doc_id and (len(paths) > 1 or paths[0].is_dir()):
        raise Refused("--doc-id names one document. Give one file with it.")
    found = list(find_files(paths, doc_id))
    yield from (one for one in found if isinstance(one, IngestResult))
    files = [one for one in found if isinstance(one, tuple)]
    for place, (name, file) in enumerate(files, 1):
        report = partial(progress, f"{place}/{len(files)} {printable(storable(name))}")
        report("reading", 0, 0)
        try:
            stored = ingest(
                namespace=namespace,
                filename=file.name,
                data=file,
                doc_id=name,
                is_id_given=bool(doc_id) or separate,
                actor=actor,
                progress=report,
            )
        except ModelUnavailable as error:
            raise Refused(f"Stopped at {file}, which was not stored. {error}") from error
        except Refused as refusal:
            yield IngestResult(f"{name}: {refusal}" if "/" in name else str(refusal), is_refused=True)
        else:
            document = stored.revision.document
            if separate and document.similar_to:
                keep_separate(document=document, actor=actor)
            yield IngestResult(f"{document.doc_id}: {stored.summary}" + how_to_decide(document))


def find_files(paths: Sequence[Path], doc_id: str = "") -> Iterator[tuple[str, Path] | IngestResult]:
    """Each file with its document's id, and a result for whatever is skipped or refused."""
    files: list[tuple[str, Path]] = []
    for path in paths:
        if not path.is_dir():
            files.append((doc_id or path.stem, path))
            continue
        found = list(_visible(path))
        readable = [file for file in found if can_read(file.name)]
        files += [(file.relative_to(path).with_suffix("").as_posix(), file) for file in readable]
        if not readable:
            yield IngestResult(
                f"{path} holds no file that ends in {', '.join(READERS)}. Check the path.", is_refused=True
            )
        elif others := [file.name for file in found if not can_read(file.name) and file.suffix.lower() not in _ASSETS]:
            names = ", ".join(others[:5]) + (", …" if others[5:] else "")
            yield IngestResult(f"Skipped {counted(len(others), 'file')} of other kinds in {path}: {names}")
    owners: dict[str, Path] = {}
    for name, file in files:
        if owners.setdefault(name, file).resolve() == file.resolve():
            yield name, file
        else:
            yield IngestResult(
                f"{file} would replace {owners[name]}: both have the id {name}. Rename one.", is_refused=True
            )


def how_to_decide(document: Document) -> str:
    if not document.similar_to:
        return ""
    command = f"planara-eval editions --namespace {document.namespace.slug}"
    name = shlex.quote(document.doc_id)
    return f"\n  A new edition:   {command} --revision={name}\n  Another manual:  {command} --separate={name}"


def _visible(folder: Path) -> Iterator[Path]:
    """The folder's files, without hidden files and Word's lock files."""
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts):
            yield file
