"""PDF files. They hold only placed letters, so headings, paragraphs, lists and tables are inferred."""

from knowledge.documents.blocks import Content, Unreadable
from knowledge.documents.readers.pdf import furniture, headings, layout, spans
from tenants.text import counted


def read(data: bytes, filename: str) -> Content:
    pdf = spans.extract(data)
    pages = furniture.stripped(pdf.pages)
    scanned = [page.number for page in pages if page.is_picture and not page.spans]
    if scanned and not any(page.spans for page in pages):
        raise Unreadable("is scanned: its pages are pictures, with no text. Run OCR on it, and ingest the result.")
    content = Content(pdf.title, layout.blocks(headings.marked(pages, pdf.outline)))
    if scanned:
        listed = ", ".join(map(str, scanned[:20])) + (", …" if scanned[20:] else "")
        content.notes.append(f"{counted(len(scanned), 'page')} had only pictures: {listed}. If scanned, run OCR.")
    return content
