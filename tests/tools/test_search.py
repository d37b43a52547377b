"""Finding the lines of a document that are about something."""

import numpy as np
import pytest

from tabwright import TabwrightError
from tabwright.grounding.source import Source
from tabwright.tools.search import Search

FILLER = [f"Nothing at all of any note happened on day {number}, or in the night after it." for number in range(60)]
TEXT = "\n".join(["Voyage report", *FILLER, "Berth", "North Quay", *FILLER, "The master is Ida Moe.", *FILLER])


def passage(queries, size=800, embedder=None, text=TEXT):
    lines = Search(Source(text), embedder).passage(queries, size)
    assert lines == sorted(set(lines))
    return "\n".join(line.of(text) for line in lines)


def test_a_passage_has_the_opening_and_each_querys_best_line_with_the_value_below_its_label():
    found = passage(["berths", "master"])
    assert found.startswith("Voyage report") and "Berth\nNorth Quay" in found and "Ida Moe" in found


@pytest.mark.parametrize("size", [600, 800, 3000])
def test_a_query_that_fits_every_line_leaves_room_for_the_others_and_the_size_is_kept(size):
    found = passage(["night", "berth"], size)
    assert "North Quay" in found and size / 2 < len(found) <= size


def test_a_line_is_found_by_its_meaning(monkeypatch):
    def embed(model, texts):
        return np.array([[1.0, 0] if "master" in text or "captain" in text else [0, 1.0] for text in texts])

    monkeypatch.setattr("tabwright.tools.search.embed", embed)
    assert "Ida Moe" in passage(["captain"], embedder="any") and "Ida Moe" not in passage(["captain"])


def test_without_the_embedding_model_the_words_are_searched(monkeypatch):
    def offline(model, texts):
        raise TabwrightError("offline")

    monkeypatch.setattr("tabwright.tools.search.embed", offline)
    assert "Ida Moe" in passage(["master"], embedder="any")


def test_an_empty_document_has_an_empty_passage():
    assert passage(["berth"], text="") == ""
