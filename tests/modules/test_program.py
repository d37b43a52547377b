"""Saved programs, of today's format and of the first."""

import json
import logging
from pathlib import Path

import pytest

from tabwright import UsageError
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.program import FORMAT_VERSION, Program, prompts_of, read_program

FOLDER, FILE = Path("program"), Path("program/program.json")


def applied():
    pipeline = Pipeline()
    read_program(FOLDER).apply(pipeline, FOLDER)
    return pipeline


def test_a_saved_program_gives_back_its_prompts():
    prompts = prompts_of(Pipeline())
    prompts["critique.review"].instructions = "Look twice."
    Program(predictors=prompts).save(FOLDER)
    assert prompts_of(applied()) == prompts


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:50], "cannot be read"),
        (lambda text: text.replace(f'"format_version": {FORMAT_VERSION}', '"format_version": 99'), "format 99"),
        (lambda text: text.replace('"output": "record"', '"output": "sql"'), "fits none"),
        (lambda text: text.replace('"narrow"', '"wide"'), "is damaged: strategy"),
    ],
)
def test_a_program_that_does_not_fit_is_refused(change, cause):
    Program(strategy="narrow", predictors=prompts_of(Pipeline())).save(FOLDER)
    FILE.write_text(change(FILE.read_text()))
    with pytest.raises(UsageError, match=cause):
        applied()


def prompt(output, *demos):
    return {"inputs": ["field_list", "text"], "output": output, "instructions": f"Mind the {output}.", "demos": demos}


def write_format_1(**predictors):
    FOLDER.mkdir()
    saved = {"format_version": 1, "predictors": predictors, "synonyms": {"record": {"name": ["alias"]}}}
    FILE.write_text(json.dumps(saved))
    return FILE.read_bytes()


def test_format_1_keeps_what_it_taught_a_small_model_and_names_what_is_dropped(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tabwright"), "handlers", [caplog.handler])
    one = {"field_list": "- name", "text": "Ada came.", "rows": [{"name": "Ada"}]}
    two = {"field_list": "- name", "text": "Ada met Ben.", "rows": [{"name": "Ada"}, {"name": "Ben"}]}
    before = write_format_1(**{"extract.read_rows": prompt("rows", one, two), "extract.quote_field": prompt("words")})
    pipeline = applied()
    reading = prompts_of(pipeline)["extract.read_record"]
    assert (reading.instructions, pipeline.synonyms) == ("Mind the rows.", {"record": {"name": ["alias"]}})
    assert [demo["record"] for demo in reading.demos] == [{"name": "Ada"}, {"rows": two["rows"]}]
    assert "extract.quote_field" in caplog.text and FILE.read_bytes() == before


def test_format_1_keeps_what_it_taught_a_strong_model():
    demo = {"field_list": "- name", "text": "Ada came.", "record": {"name": "Ada"}}
    write_format_1(**{"extract.read_record": prompt("record", demo), "critique.find_faults": prompt("findings")})
    reading = prompts_of(applied())["extract.read_record"]
    assert (reading.instructions, reading.demos) == ("Mind the record.", [demo])
