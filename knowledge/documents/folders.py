"""Ingests the files and folders that a person names. One refused file doesn't stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from integrations.provider.client import ModelUnavailable
from knowledge.documents.readers import READERS, can_read
from knowledge.documents.storing import ingest
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.structured import read_file
from tenants.text import counted, printable, storable

# What lies beside the pages of a manual, and is not worth a word.
_ASSETS = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js", ".woff", ".woff2", ".ttf"}


@dataclass(frozen=True)
class Outcome:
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
    progress: Callable[[str, int, int], object] = lambda label, done, total: None,
) -> Iterator[Outcome]:
    """A file's id is its name less the extension; in a folder, its path from there."""
    if doc_id and (len(paths) > 1 or paths[0].is_dir()):
        raise Refused("--doc-id names one document. Give one file with it.")
    files: list[tuple[str, Path]] = []
    for path in paths:
        if not path.is_dir():
            files.append((doc_id or path.stem, path))
            continue
        found = list(_visible(path))
        readable = [file for file in found if can_read(file.name)]
        files += [(file.relative_to(path).with_suffix("").as_posix(), file) for file in readable]
        if not readable:
            yield Outcome(f"{path} holds no file that ends in {', '.join(READERS)}. Check the path.", is_refused=True)
        elif others := [file.name for file in found if not can_read(file.name) and file.suffix.lower() not in _ASSETS]:
            names = ", ".join(others[:5]) + (", …" if others[5:] else "")
            yield Outcome(f"Skipped {counted(len(others), 'file')} of other kinds in {path}: {names}")
    owners: dict[str, Path] = {}
    for place, (name, file) in enumerate(files, 1):
        if owners.setdefault(name, file).resolve() != file.resolve():
            yield Outcome(f"{file} would replace {owners[name]}: both have the id {name}. Rename one.", is_refused=True)
            continue
        report = partial(progress, f"{place}/{len(files)} {printable(storable(name))}")
        report(0, 0)
        try:
            data = read_file(file)
            stored = ingest(
                namespace=namespace, filename=file.name, data=data, doc_id=name, actor=actor, progress=report
            )
        except ModelUnavailable as error:
            raise Refused(f"Stopped at {file}, which was not stored. {error}") from error
        except Refused as refusal:
            yield Outcome(f"{name}: {refusal}" if "/" in name else str(refusal), is_refused=True)
        else:
            yield Outcome(f"{name}: {stored.summary}")


def _visible(folder: Path) -> Iterator[Path]:
    """Less hidden files, and those by which Word marks a document as open."""
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts):
            yield file
