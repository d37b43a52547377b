"""The manual's commands run as they stand, page by page, on the samples and with a scripted model."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from support import ROOT, read_jsonl

from tabwright.cli.main import app
from tabwright.core.settings import Settings
from tabwright.core.starting import write_project
from tabwright.review.decisions import Decision

pytestmark = pytest.mark.usefixtures("no_prefect")
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("*/README.md")),
]
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]
COMMAND = typer.main.get_command(app)
# A command that needs a service of the reader's own is only parsed.
NEEDS_A_SERVICE = re.compile(r"^serve|openai/")
WORKSHOPS = {
    line["record"]["title"]: line["record"]
    for split in ("train", "test")
    for line in read_jsonl(ROOT / "datasets" / "workshops" / f"{split}.jsonl")
}


def examples_in(page):
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            yield block
        for line in re.split(r"\n| && ", block.replace("\\\n", "")) if language == "sh" else ():
            if found := re.search(r"^cd .*|(?:^|/|=\S+ )tabwright (.*)", line):
                yield shlex.split(found[1] or found[0], comments=True)


def labelled_record(question):
    if "kettle" in question.text:  # A run in which every ticket came back empty would raise.
        return {"product": "kettle"}
    return next((label for title, label in WORKSHOPS.items() if title in question.text), {})


def count_rows(question):
    return f"SELECT count(*) FROM {question.prompt.split('CREATE TABLE ')[1].split()[0]}"


def kind_of(question):
    return question.schema["properties"]["kind"]["enum"][bool(labelled_record(question))]


def noted_facts(question):
    return [{"kind": "document", "facts": [["title", question.text.split()[0]]]}]


def accept_documents(service, ask, port, announce):
    """One document is left for an audit that may follow."""
    documents = sorted({cell["document"] for cell in service.listed("queue")["rows"]})
    for document in documents if service.audit() else documents[1:]:
        service.decide(Decision(document, action="accept_document"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_in(page))], ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_examples_run(page, server, monkeypatch, word_vectors):
    write_project(Path("project"))
    monkeypatch.chdir("project")
    for name, value in (server.settings | {"cache": "cache"}).items():
        monkeypatch.setenv(f"TABWRIGHT_{name.upper()}", value)
    monkeypatch.setattr("tabwright.review.server.serve", accept_documents)
    plan = {"lacking": None, "columns": [], "type": "table"}
    counted = {"plan": plan, "restated": "How many?", "code": count_rows, "corrected_code": count_rows}
    server.answer(record=labelled_record, things=noted_facts, kind=kind_of, new_instruction="Copy.", **counted)
    for example in examples_in(page):
        if isinstance(example, str):
            exec(example, {})
        elif example[0] == "cd":
            monkeypatch.chdir(example[1])
        elif NEEDS_A_SERVICE.search(" ".join(example)):
            COMMAND.commands[example[0]].make_context(example[0], example[1:])
        else:
            assert COMMAND.main(example, "tabwright", standalone_mode=False) in (None, 0), example


def test_the_reference_has_every_command_flag_and_setting():
    def names(parent):
        yield from (flag for own in parent.params for flag in own.opts if flag.startswith("--"))
        for name, child in getattr(parent, "commands", {}).items():
            yield from (name, *names(child))

    reference = set(re.findall(r"[\w-]+", (ROOT / "docs" / "reference.md").read_text()))
    settings = {name for name in Settings.model_fields if f"--{name.replace('_', '-')}" not in reference}
    assert {*names(COMMAND), *settings} - reference == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]
    assert [own for own in targets if not Path(own[0]).exists() or (own[1] and own[1] not in anchors(own[0]))] == []
