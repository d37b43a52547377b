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

from tabwright.core.document import Document
from tabwright.core.errors import BudgetSpentError, UsageError
from tabwright.core.saved import add_checksum, check_unedited
from tabwright.core.settings import Settings
from tabwright.core.usage import Usage
from tabwright.datasets.questions import holds_questions
from tabwright.datasets.summary import paired
from tabwright.flows.runtime import Reporter, Runtime
from tabwright.flows.subjects import DocumentSubject, QuestionSubject, Subject
from tabwright.llm.budget import Budget
from tabwright.modules.program import FILE, Program, prompts_of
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
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.optimizer not in CHOICES:
            raise UsageError(f"--optimizer takes {', '.join(CHOICES)}, not {self.optimizer!r}.")
        if self.budget < 1 or self.validation < 1:
            raise UsageError("--budget and --validation must be at least 1.")
        if not next(path for path in (self.out, *self.out.absolute().parents) if path.exists()).is_dir():
            raise UsageError(f"--out names a folder, and {self.out} cannot be one.")
        if not self.overwrite:
            check_unedited(self.out / FILE)


def run_optimization(study: Study, settings: Settings, reporter: Reporter) -> dict[str, Any]:
    kind = QuestionSubject if holds_questions(study.dataset) else DocumentSubject
    teacher_settings = settings.for_model(settings.teacher, settings.teacher_base_url)
    with Runtime(settings, reporter) as runtime, Runtime(teacher_settings, reporter) as teacher:
        subject = kind(study.dataset, study.validation, runtime)
        return _Optimization(study, subject, runtime, teacher if settings.teacher else runtime).run()


class _Optimization:
    def __init__(self, study: Study, subject: Subject, runtime: Runtime, teacher: Runtime) -> None:
        self.study, self.subject, self.validation = study, subject, subject.validation
        self.runtime, self.teacher, self.note = runtime, teacher, runtime.reporter.note
        self.unfinished: list[str] = []
        self.budget = Budget(study.budget)
        self.candidates: dict[str, tuple[dspy.Module, dict[str, float]]] = {}

    def run(self) -> dict[str, Any]:
        began, start = time.monotonic(), self.subject.start()
        self.runtime.model().budget = self.teacher.model().budget = self.budget
        try:
            used = self._validate("start", start)
        except BudgetSpentError:
            advice = "raise --budget or lower --validation"
            raise BudgetSpentError(
                f"{self.study.budget} calls do not even score the starting point; {advice}."
            ) from None
        self.validation_calls = max(self.budget.spent, 1)
        self._attempt("labels", lambda: self.subject.taught(start))
        if self.study.optimizer in OPTIMIZERS:
            self._attempt(self.study.optimizer, lambda: self._tuned(used))

        kept, usage = self._best(), Usage()
        for gateway in {self.runtime.model(), self.teacher.model()}:
            usage.add(gateway.usage)
        report = {
            "dataset": self.subject.name,
            "measure": self.subject.measure,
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
        add_checksum(self.study.out / FILE)
        return report | {"program": str(self.study.out)}

    def _program(self, pipeline: dspy.Module) -> Program:
        strategy: Any = self.runtime.strategy
        return Program(strategy=strategy, predictors=prompts_of(pipeline), synonyms=getattr(pipeline, "synonyms", {}))

    def _attempt(self, name: str, propose: Callable[[], dspy.Module]) -> None:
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

    def _tuned(self, used: list[str]) -> dspy.Module:
        limit = self.study.budget - int(VALIDATION_RESERVE * self.validation_calls)
        runs = (limit - self.budget.spent) * len(self.validation) // self.validation_calls
        if runs < 1:
            raise BudgetSpentError
        start, best = self.candidates[self._best()][0], self._mean(self._best())
        train = [dspy.Example(text=text, record=label).with_inputs("text") for text, label in self.subject.train]
        tuning = Tuning(self.subject.run, train, self.subject.grade, self.teacher.model(), best, runs, used)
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

    def _validate(self, name: str, pipeline: dspy.Module) -> list[str]:
        """Returns the names of the predictors that were called."""
        scores: dict[str, float] = {}
        trace: list[Any] = []

        def score(document: Document) -> float:
            with dspy.context(trace=trace):
                return self.subject.score(pipeline, document)

        self.runtime.over(
            "optimize",
            f"Validating {name}",
            self.validation,
            len(self.validation),
            score,
            lambda results: scores.update((document.id, result) for document, result in results),
        )
        self.candidates[name] = pipeline, scores
        self.note(f"{name}: {self.subject.measure} {self._mean(name):.3f}")
        return [own for own, predictor in pipeline.named_predictors() if any(step[0] is predictor for step in trace)]

    def _mean(self, name: str) -> float:
        scores = self.candidates[name][1]
        return sum(scores.values()) / len(scores)

    def _best(self) -> str:
        return max(self.candidates, key=self._mean)
