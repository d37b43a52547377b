"""The schema for an open request: one, or one for each kind of document in a mixed pile."""

from typing import Any

from tabwright.core.errors import DocumentError, TabwrightError
from tabwright.core.json_schema import parse_schema
from tabwright.core.mixed import KEYWORD
from tabwright.core.schema import Schema
from tabwright.memory.recall import Recall
from tabwright.modules.routing import Route
from tabwright.modules.schema import FOR_QUESTION, InferSchema
from tabwright.runs.job import Job
from tabwright.runs.runtime import Runtime


def inferred_schema(job: Job, texts: list[str], runtime: Runtime, recall: Recall) -> Schema:
    """Infer the schema for the job's request from sample texts."""
    request, note = job.ask or "", runtime.reporter.note

    def source_for(samples: list[str]) -> dict[str, Any]:
        templates = recall.templates(request, samples)
        source: dict[str, Any] = InferSchema()(
            FOR_QUESTION.format(request) if job.is_question else request, samples, templates
        ).schema
        if source in templates:
            note("The schema is a template from the memory; --no-memory infers a new one")
        return source

    with runtime.model().in_use():
        note("Inferring a schema from a sample of the documents")
        if not job.mixed:
            return parse_schema(source_for(texts), "The inferred schema")
        try:
            kinds = Route().grouped(texts)
        except DocumentError as error:
            raise TabwrightError(
                f"The kinds of the documents could not be told, as {error}; give each a --schema."
            ) from None
        sources = [source_for(samples) | {"title": kind} for kind, samples in kinds.items()]
    return parse_schema({KEYWORD: sources}, "The inferred schemas")
