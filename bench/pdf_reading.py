"""Measures the PDF reader.

python -m bench.pdf_reading cells DOCLING/tests/data/pdf   the share of table cells that are right
python -m bench.pdf_reading speed                          CPU time and memory for 500 pages of text and tables
python -m bench.pdf_reading ingest                         the same for the whole `ingest` command
python -m bench.pdf_reading size                           the same for a file of 500 MB
python -m bench.pdf_reading scans A.pdf B.pdf              OCR on pictures of the pages, against their own text
"""

import argparse
import io
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections import Counter
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet

from bench.installation import scratch_installation
from knowledge.documents.blocks import Content, Table, as_text
from knowledge.documents.readers import pdf

# The reader's rules were written with this file open, and without the others.
TUNED_ON = {"redp5110_sampled"}
WORDS = "pump seal valve drain cover filter hose bearing shaft check tighten remove the of and to before after".split()  # noqa: SIM905
SCANNED_PAGES = 4


def read(path: Path) -> Content:
    return pdf.read(path, path.name, lambda done, total: None)


def plain(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def cells_right(truth: dict, table: Table) -> int:
    """A cell is right if it has the true text, in the true column, in the row that is most like the true row."""
    grid = [[plain(cell["text"]) for cell in row] for row in truth["grid"]]
    ours = [[plain(cell) for cell in row] for row in [table.header, *table.rows]]
    is_header = [any(cell["column_header"] for cell in row) for row in truth["grid"]]
    # The levels of a header are joined in ours.
    depth = next((n for n, flag in enumerate(is_header) if not flag), len(grid))
    names = ["".join(dict.fromkeys(column)) for column in zip(*grid[:depth], strict=True)]
    matched: dict[int, list[str]] = dict.fromkeys(range(depth), ours[0])
    free = ours[bool(depth) :]
    for number in range(depth, len(grid)):
        scores = [len([a for a, b in zip(grid[number], row, strict=False) if a and a == b]) for row in free]
        if best := max(scores, default=0):
            matched[number] = free.pop(scores.index(best))
    right = 0
    for cell in truth["table_cells"]:
        row, columns = cell["start_row_offset_idx"], range(cell["start_col_offset_idx"], cell["end_col_offset_idx"])
        wanted = names if row < depth else grid[row]
        found = matched.get(row, [])
        right += bool(plain(cell["text"])) and all(n < len(found) and found[n] == wanted[n] for n in columns)
    return right


def cells(folder: Path) -> None:
    totals: Counter[tuple[bool, str]] = Counter()
    for source in sorted(folder.glob("sources/*.pdf")):
        truth = folder / "groundtruth" / f"{source.stem}.json"
        # A table of contents is left out on purpose.
        tables = [t for t in json.loads(truth.read_text())["tables"] if t["label"] == "table"] if truth.exists() else []
        ours = [block for block in read(source).blocks if isinstance(block, Table)] if tables else []
        for table in tables:
            page = table["prov"][0]["page_no"]
            right = max((cells_right(table["data"], own) for own in ours if own.page == page), default=0)
            count = sum(bool(plain(cell["text"])) for cell in table["data"]["table_cells"])
            totals.update({(source.stem in TUNED_ON, "right"): right, (source.stem in TUNED_ON, "all"): count})
            print(f"{source.name}, page {page}: {right} of {count}")
    for is_tuned, name in ((True, "Tuned on"), (False, "Held out")):
        print(f"{name}: {totals[is_tuned, 'right']} of {totals[is_tuned, 'all']}")


def write_manual(path: Path, pages: int = 500) -> None:
    chance, styles = random.Random(0), getSampleStyleSheet()
    story: list[platypus.Flowable] = []
    for page in range(pages):
        story.append(platypus.Paragraph(f"{page + 1} Servicing unit {page + 100}", styles["Heading2"]))
        for _ in range(6):
            text = " ".join(chance.choices(WORDS, k=75)).capitalize()
            story.append(platypus.Paragraph(f"{text} to {chance.randint(5, 95)} Nm.", styles["BodyText"]))
        rows = [[chance.choice(WORDS).title(), *(f"{chance.randint(5, 95)} Nm" for _ in range(3))] for _ in range(8)]
        style = [("GRID", (0, 0), (-1, -1), 0.5, "black")] * (page % 2)
        table = platypus.Table([["Part", "Dry", "Oiled", "Used"], *rows], 90, style=style, spaceBefore=12)
        story += [table, platypus.PageBreak()]
    platypus.SimpleDocTemplate(str(path)).build(story)


def write_large(path: Path) -> None:
    """Each page has a picture of 1 MB that doesn't compress."""
    write_manual(text := path.with_suffix(".text"))
    document, chance = pdfium.PdfDocument(text), random.Random(0)
    for page in document:
        Image.frombytes("L", (1030, 1030), chance.randbytes(1030**2)).save(file := io.BytesIO(), "JPEG", quality=95)
        picture = pdfium.PdfImage.new(document)
        picture.load_jpeg(io.BytesIO(file.getvalue()), inline=True)
        picture.set_matrix(pdfium.PdfMatrix().scale(50, 50).translate(60, 20))
        page.insert_obj(picture)
        page.gen_content()
    document.save(path)


def cost(path: Path) -> None:
    start = time.process_time()
    blocks = read(path).blocks
    status = Path("/proc/self/status")
    # On Linux, ru_maxrss starts from the parent's.
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    megabytes = (int(peak[1]) if peak else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024) // 1024
    size, seconds = path.stat().st_size / 1e6, time.process_time() - start
    print(f"A file of {size:.0f} MB: {len(blocks)} blocks, {seconds:.1f} s of CPU, {megabytes} MB at most")


def scans(paths: list[Path], folder: Path) -> None:
    """Words and numbers are counted without their order. The pictures are 200 dpi JPEGs, one degree askew."""
    for path in paths:
        source, part = pdfium.PdfDocument(path), pdfium.PdfDocument.new()
        fullest = sorted(
            range(len(source)), key=lambda n: -len(re.findall(r"\d", source[n].get_textpage().get_text_range()))
        )
        part.import_pages(source, sorted(fullest[1 : SCANNED_PAGES + 1]))
        part.save(folder / "text.pdf")
        pictures = [page.render(scale=200 / 72, grayscale=True).to_pil() for page in part]
        first, *rest = (picture.rotate(1, Image.Resampling.BICUBIC, fillcolor=255) for picture in pictures)
        first.save(folder / "scan.pdf", resolution=200, save_all=True, append_images=rest)
        true, found = (
            Counter(re.findall(r"-?\w+(?:[.,]\d+)*", " ".join(map(as_text, read(folder / name).blocks))))
            for name in ("text.pdf", "scan.pdf")
        )
        for kind, pattern in (("words", r"\w"), ("with digits", r"\d")):
            a, b = (Counter({w: n for w, n in side.items() if re.search(pattern, w)}) for side in (true, found))
            print(f"{path.name}, {kind}: {(a & b).total()} of {a.total()} found, {(b - a).total()} not in the text")
        measure(folder / "scan.pdf")


def ingest(path: Path) -> None:
    with scratch_installation() as installation:
        installation.key_for("acme")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        megabytes = installation.measure("ingest", "--namespace", "acme", str(path)).megabytes
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"ingest: {seconds:.0f} s of CPU, {megabytes:.0f} MB at most")


def measure(path: Path) -> None:
    subprocess.run([sys.executable, "-m", "bench.pdf_reading", "cost", path], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["cells", "speed", "ingest", "size", "scans", "cost"])
    parser.add_argument("paths", nargs="*", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "scans":
            scans(options.paths, Path(folder))
        elif options.what in ("speed", "ingest", "size"):
            (write_large if options.what == "size" else write_manual)(path := Path(folder, "manual.pdf"))
            (ingest if options.what == "ingest" else measure)(path)
        else:
            for path in options.paths:
                (cells if options.what == "cells" else cost)(path)


if __name__ == "__main__":
    main()
