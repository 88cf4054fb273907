"""Sets PDFs with ReportLab, and reads them as an upload is read."""

import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate

from knowledge.documents import blocks
from knowledge.documents.chunks import ChunkSettings, cut
from knowledge.documents.readers import pdf

A4 = (595, 842)


@dataclass
class Read:
    content: blocks.Content

    @property
    def chunks(self):
        return cut(self.content, doc_id="d", settings=ChunkSettings())

    @property
    def text(self):
        return "\n\n".join(chunk.text for chunk in self.chunks)

    @property
    def titles(self):
        return [chunk.title for chunk in self.chunks]

    @property
    def tables(self):
        return [[b.header, *b.rows] for b in self.content.blocks if isinstance(b, blocks.Table)]

    @property
    def notes(self):
        return " ".join(self.content.notes)


def read(data):
    with tempfile.NamedTemporaryFile(suffix=".pdf") as file:
        Path(file.name).write_bytes(data)
        return Read(pdf.read(Path(file.name), "a.pdf", lambda done, total: None))


def paragraph(text, font="Helvetica", size=10, **style):
    return Paragraph(text, ParagraphStyle("", fontName=font, fontSize=size, leading=size * 1.2, **style))


def flowed(*story, on_page=lambda canvas, document: None):
    SimpleDocTemplate(file := io.BytesIO(), pagesize=A4).build(list(story), on_page, on_page)
    return file.getvalue()


def drawn(*pages, size=A4):
    """Each page is a function that draws on the canvas."""
    canvas = Canvas(file := io.BytesIO(), pagesize=size)
    for page in pages:
        canvas.setFont("Helvetica", 10)
        page(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def lines(canvas, texts, x=60, y=740, font="Helvetica", size=10, leading=13):
    canvas.setFont(font, size)
    for place, text in enumerate(texts):
        canvas.drawString(x, y - place * leading, text)


def turned(data, degrees, *, shown_upright):
    """The pages' content turned, and if `shown_upright` turned back by /Rotate."""
    source, document = pdfium.PdfDocument(data), pdfium.PdfDocument.new()
    for index in range(len(source)):
        matrix = pdfium.PdfMatrix().rotate(degrees, ccw=True)
        left, bottom, right, top = matrix.on_rect(0, 0, *source[index].get_size())
        form = source.page_as_xobject(index, document).as_pageobject()
        form.transform(matrix.translate(-left, -bottom))
        page = document.new_page(right - left, top - bottom)
        page.insert_obj(form)
        page.gen_content()
        page.set_rotation(degrees if shown_upright else 0)
    document.save(file := io.BytesIO())
    return file.getvalue()


def scan_of(data, degrees=0.0, dpi=200):
    """A page for `drawn` that holds only a picture of this file's first page."""
    picture = pdfium.PdfDocument(data)[0].render(scale=dpi / 72, grayscale=True).to_pil()
    picture = picture.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    picture.save(file := io.BytesIO(), "JPEG", quality=70)
    size = (picture.width * 72 / dpi, picture.height * 72 / dpi)

    def page(canvas):
        canvas.setPageSize(size)
        canvas.drawImage(ImageReader(io.BytesIO(file.getvalue())), 0, 0, *size)

    return page
