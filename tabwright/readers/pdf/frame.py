"""The coordinates of the straightened page."""

import math
from typing import Any

import numpy as np
import pypdfium2 as pdfium

from tabwright.core.layout import Box, Page


class PageFrame:
    """Maps a PDF's own space to the page turned so that its text is upright, measured from the top left."""

    def __init__(self, pdf_page: pdfium.PdfPage, turn: float) -> None:
        left, bottom, right, top = pdf_page.get_bbox()
        width, height = pdf_page.get_size()
        self.turn = turn
        self.page = Page(None, width, height, (turn + pdf_page.get_rotation()) % 360)
        cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
        self._matrix = np.array([[cos, -sin], [-sin, -cos]])
        self._from, self._to = np.array([left + right, bottom + top]) / 2, np.array(self.page.upright_size) / 2
        self._swapped = round(turn / 90) % 2

    def points(self, points: Any) -> np.ndarray:
        """Map points from the PDF's space to the straightened page."""
        return np.asarray((np.asarray(points) - self._from) @ self._matrix + self._to)

    def boxes(self, rectangles: Any) -> np.ndarray:
        """Map rectangles, each given by two opposite corners, to boxes on the straightened page."""
        corners = np.reshape(rectangles, (-1, 4))
        centres = self.points((corners[:, :2] + corners[:, 2:]) / 2)
        halves = np.abs(corners[:, 2:] - corners[:, :2])[:, :: -1 if self._swapped else 1] / 2
        return np.hstack([centres - halves, centres + halves])

    def box(self, rectangle: Any) -> Box:
        return Box(*self.boxes(rectangle)[0].tolist())
