"""Pictures of pages, for OCR."""

from dataclasses import dataclass

import numpy as np

from knowledge.documents.readers.pdf.geometry import Box

Image = np.ndarray


@dataclass(frozen=True)
class Picture:
    """A part of a page in grey, with no turn."""

    pixels: Image
    box: Box

    @property
    def scale(self) -> float:
        return self.pixels.shape[1] / self.box.width

    def part(self, box: Box) -> "Picture":
        x, y = self.box.left, self.box.top
        box = Box(max(box.left, x), max(box.top, y), min(box.right, self.box.right), min(box.bottom, self.box.bottom))
        sides = (box.left - x, box.top - y, box.right - x, box.bottom - y)
        return Picture(crop(self.pixels, Box(*(side * self.scale for side in sides))), box)

    @property
    def is_paper(self) -> bool:
        """Whether it is mostly one light tone, as a page of text is."""
        if not self.pixels.size:
            return False
        tone = float(np.median(self.pixels))
        return tone > 170 and float((self.pixels < tone - 110).mean()) < 0.08


def crop(pixels: Image, box: Box) -> Image:
    left, top, right, bottom = (max(0, round(side)) for side in box)
    return pixels[top:bottom, left:right]
