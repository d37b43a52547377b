"""OpenAI's and Anthropic's batch APIs, as one."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from dspy import lm15

from tabwright.llm.clients import ProviderClient
from tabwright.llm.journal import Batch

PROTOCOLS = ("openai", "anthropic")
LISTED = 100
CLOCK_SLACK_SECONDS = 3600


class BatchApi:
    """A batch can be found again by its label, should the run be killed before it has the id.

    Anthropic's batches have no label, so there the lines are numbered from it.
    """

    def __init__(self, client: ProviderClient) -> None:
        self._client, self._api = client, client.api
        self._numbered = client.protocol == "anthropic"

    def submit(self, requests: Sequence[lm15.Request], label: int) -> str:
        requests = tuple(replace(request, model=self._client.model) for request in requests)
        batch = lm15.BatchRequest(requests=requests, label=f"tabwright-{label}")
        if self._numbered:
            bodies = (json.loads(self._api.build_request(request, stream=False).body) for request in requests)
            lines = [{"custom_id": str(number), "params": body} for number, body in enumerate(bodies, label)]
            batch = lm15.BatchRequest(requests=requests[:1], extensions={"requests": lines})
        with self._client.transport.error_bodies():
            return str(self._api.batch_submit(batch).id)

    def candidates(self, batch: Batch) -> list[str]:
        """The ids that a batch may have. `entries` finds no line in one that is somebody else's."""
        if batch.id:
            return [batch.id]
        return [job.id for job in self._api.batch_list(LISTED) if self._may_be(job, batch)]

    def status(self, batch_id: str) -> lm15.BatchJobInfo:
        return self._api.batch_status(batch_id)

    def entries(self, batch: Batch, job: lm15.BatchJobInfo) -> Iterator[tuple[int, lm15.BatchEntry]]:
        """The lines that were answered or failed, each with its place in the batch."""
        for entry in self._api.batch_results(job.id) if job.status != "failed" else ():
            # lm15 reports OpenAI's expired lines as errors, with no code of the provider's.
            if not entry.response and (
                not entry.error or (job.status != "completed" and not entry.error.provider_code)
            ):
                continue
            if 0 <= (place := entry.index - batch.label * self._numbered) < len(batch.lines):
                yield place, entry

    def delete_files(self, job: lm15.BatchJobInfo) -> None:
        """OpenAI would keep the documents' text."""
        for name in ("input_file_id", "output_file_id", "error_file_id"):
            if file := (job.provider_data or {}).get(name):
                with suppress(lm15.LM15Error):
                    self._api.file_delete(file)

    def _may_be(self, job: lm15.BatchJobInfo, batch: Batch) -> bool:
        if not self._numbered:
            return bool(job.label == f"tabwright-{batch.label}")
        created = datetime.fromisoformat(job.created_at).timestamp() if job.created_at else time.time()
        counts: dict[str, Any] = (job.provider_data or {}).get("request_counts", {})
        return sum(counts.values()) == len(batch.lines) and abs(created - batch.sent) < CLOCK_SLACK_SECONDS
