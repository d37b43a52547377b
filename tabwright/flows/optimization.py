"""One run of `optimize`: try better prompts on the train split, and keep those that score best on a held-out part."""

import io
import logging
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import dspy

from tabwright.checks.words import keys
from tabwright.core.document import Document
from tabwright.core.errors import BudgetSpentError, UsageError
from tabwright.core.extraction import Extraction
from tabwright.core.records import record_of
from tabwright.core.settings import Settings
from tabwright.core.usage import Usage
from tabwright.datasets.cells import laid_out, single_row_tables
from tabwright.datasets.examples import Dataset, Example
from tabwright.datasets.metrics import exact
from tabwright.datasets.summary import Scored, paired, scored
from tabwright.flows.runtime import Reporter, Runtime, contained
from tabwright.llm.budget import Budget
from tabwright.modules.lessons import Lesson
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.program import Program, prompts_of
from tabwright.modules.teaching import taught
from tabwright.modules.tuning import OPTIMIZERS, Tuning

CHOICES = ("labels", *OPTIMIZERS)
VALIDATION_RESERVE = 1.25
logger = logging.getLogger("tabwright")


@dataclass(frozen=True)
class Study:
    dataset: Path
    out: Path
    optimizer: str = "bootstrap"
    budget: int = 1000
    validation: int = 30

    def __post_init__(self) -> None:
        if self.optimizer not in CHOICES:
            raise UsageError(f"--optimizer takes {', '.join(CHOICES)}, not {self.optimizer!r}.")
        if self.budget < 1 or self.validation < 1:
            raise UsageError("--budget and --validation must be at least 1.")
        if not next(path for path in (self.out, *self.out.absolute().parents) if path.exists()).is_dir():
            raise UsageError(f"--out names a folder, and {self.out} cannot be one.")


def run_optimization(study: Study, settings: Settings, reporter: Reporter) -> dict[str, Any]:
    dataset = Dataset(study.dataset, settings.locale)
    teacher_settings = settings.for_model(settings.teacher, settings.teacher_base_url)
    with Runtime(settings, reporter) as runtime, Runtime(teacher_settings, reporter) as teacher:
        train, validation = _parts(dataset, study.validation, runtime)
        return _Optimization(study, dataset, train, validation, runtime, teacher if settings.teacher else runtime).run()


def _parts(dataset: Dataset, size: int, runtime: Runtime) -> tuple[list[Example], list[Example]]:
    split = dataset.training(runtime.reporter.note, runtime.parsers)
    for problem in split.problems:
        runtime.reporter.note(f"Label left out: {problem}")
    distinct = list({keys(example.document.text): example for example in split.examples}.values())
    if len(distinct) < 2:
        raise UsageError(f"{dataset.folder} needs at least two train examples that are not in its test split.")
    size = min(size, len(distinct) // 2)
    return distinct[size:], distinct[:size]


class _Optimization:
    def __init__(
        self,
        study: Study,
        dataset: Dataset,
        train: list[Example],
        validation: list[Example],
        runtime: Runtime,
        teacher: Runtime,
    ) -> None:
        self.study, self.dataset, self.train, self.validation = study, dataset, train, validation
        self.runtime, self.teacher, self.note = runtime, teacher, runtime.reporter.note
        self.unfinished: list[str] = []
        self.single = single_row_tables(dataset.schema, (example.record for example in [*train, *validation]))
        self.budget = Budget(study.budget)
        self.candidates: dict[str, tuple[Pipeline, dict[str, float]]] = {}

    def run(self) -> dict[str, Any]:
        began, start = time.monotonic(), self.runtime.pipeline()
        self.runtime.model().budget = self.teacher.model(with_server=False).budget = self.budget
        try:
            used = self._validate("start", start)
        except BudgetSpentError:
            advice = "raise --budget or lower --validation"
            raise BudgetSpentError(
                f"{self.study.budget} calls do not even score the starting point; {advice}."
            ) from None
        self.validation_calls = max(self.budget.spent, 1)
        lessons = (Lesson(self.dataset.schema.root, e.document.text, e.record) for e in self.train)
        self._attempt("labels", lambda: taught(start, self.dataset.schema, lessons, used))
        if self.study.optimizer in OPTIMIZERS:
            self._attempt(self.study.optimizer, lambda: self._tuned(used))

        kept, usage = self._best(), Usage()
        for gateway in {self.runtime.model(), self.teacher.model()}:
            usage.add(gateway.usage)
        report = {
            "dataset": self.dataset.name,
            "model": self.runtime.settings.model,
            "teacher": self.runtime.settings.teacher,
            "validation_examples": len(self.validation),
            "before": self._mean("start"),
            "after": self._mean(kept),
            "gain": paired(self.candidates[kept][1], self.candidates["start"][1]),
            "kept": kept,
            "candidates": {name: self._mean(name) for name in self.candidates},
            "unfinished": self.unfinished,
            "budget": self.study.budget,
            **asdict(usage),
            "seconds": time.monotonic() - began,
        }
        self._program(self.candidates[kept][0]).model_copy(update={"report": report}).save(self.study.out)
        return report | {"program": str(self.study.out)}

    def _program(self, pipeline: Pipeline) -> Program:
        strategy: Any = self.runtime.strategy
        return Program(strategy=strategy, predictors=prompts_of(pipeline), synonyms=pipeline.synonyms)

    def _attempt(self, name: str, propose: Callable[[], Pipeline]) -> None:
        try:
            pipeline = propose()
            if all(self._program(pipeline) != self._program(known) for known, _ in self.candidates.values()):
                self._validate(name, pipeline)
            else:
                self.note(f"{name}: no new prompts")
        except BudgetSpentError:
            self._gave_up(f"{name}: not finished, as the budget is spent")

    def _gave_up(self, message: str) -> None:
        self.unfinished.append(message)
        self.note(message)

    def _tuned(self, used: list[str]) -> Pipeline:
        limit = self.study.budget - int(VALIDATION_RESERVE * self.validation_calls)
        runs = (limit - self.budget.spent) * len(self.validation) // self.validation_calls
        if runs < 1:
            raise BudgetSpentError
        start, best = self.candidates[self._best()][0], self._mean(self._best())
        train = [dspy.Example(text=e.document.text, record=e.record).with_inputs("text") for e in self.train]
        benches = {e.document.text: self.runtime.bench(e.document) for e in self.train}
        tuning = Tuning(self.dataset.schema, train, self._grade, self.teacher.model(), best, runs, used, benches)
        self.note(f"Running {self.study.optimizer} with up to {limit - self.budget.spent} model calls")
        self.budget.limit, chatter = limit, io.StringIO()
        try:
            # Optimizers print as they go, and standard output is for results.
            with self.runtime.model().in_use(), redirect_stdout(chatter), redirect_stderr(chatter):
                return OPTIMIZERS[self.study.optimizer](start, tuning)
        except Exception as error:  # What was measured so far is still worth keeping.
            logger.debug("The optimizer failed", exc_info=True)
            if self.budget.spent >= limit:
                raise BudgetSpentError from error
            self._gave_up(f"{self.study.optimizer} failed: {type(error).__name__}: {error}"[:400])
            return start
        finally:
            self.budget.limit = self.study.budget
            logger.debug(chatter.getvalue())
            self.runtime.model().check_open()
            self.teacher.model().check_open()

    def _validate(self, name: str, pipeline: Pipeline) -> list[str]:
        """Returns the names of the predictors that were called."""
        labels = {example.document.id: example.record for example in self.validation}
        scores: dict[str, float] = {}
        trace: list[Any] = []

        def extract(document: Document) -> Extraction:
            with dspy.context(trace=trace):
                bench = self.runtime.bench(document)
                extraction: Extraction = pipeline(document.text, self.dataset.schema, bench=bench).extraction
            return extraction

        self.runtime.over(
            "optimize",
            f"Validating {name}",
            [example.document for example in self.validation],
            len(labels),
            lambda document: self._scored(labels[document.id], contained(document, extract)).f1,
            lambda results: scores.update((document.id, f1) for document, f1 in results),
        )
        self.candidates[name] = pipeline, scores
        self.note(f"{name}: exact F1 {self._mean(name):.3f}")
        return [own for own, predictor in pipeline.named_predictors() if any(step[0] is predictor for step in trace)]

    def _scored(self, label: Any, extraction: Extraction) -> Scored:
        schema, record = self.dataset.schema, record_of(extraction.root) if extraction.root else None
        return scored(*laid_out(schema, label, schema, record, self.single), {"exact": exact})

    def _grade(self, example: dspy.Example, prediction: dspy.Prediction) -> tuple[float, str]:
        result = self._scored(example.record, prediction.extraction)
        wrong = [field for field in result.fields if not field.right][:10]
        faults = [f"{f.row} {f.column} is {f.predicted!r} but should be {f.label!r}.".strip() for f in wrong]
        return result.f1, " ".join(faults) or "Every cell is right."

    def _mean(self, name: str) -> float:
        scores = self.candidates[name][1]
        return sum(scores.values()) / len(scores)

    def _best(self) -> str:
        return max(self.candidates, key=self._mean)
