"""DSPy's optimizers, each as a function from a pipeline to one with other prompts."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import dspy
from dspy.teleprompt.gepa import InstructionProposer
from dspy.utils.exceptions import DSPyError

from tabwright.core.schema import Schema
from tabwright.llm.gateway import Gateway
from tabwright.modules.pipeline import Pipeline
from tabwright.tools.bench import Bench

THREADS = 16
NEW_DEMOS = 3
CANDIDATES = 4
MINIBATCH = 3

Grade = Callable[[dspy.Example, dspy.Prediction], tuple[float, str]]
"""A prediction's score from 0 to 1, and in words what is wrong with it."""


class Bound(dspy.Module):
    """Optimizers give a program only the example's inputs."""

    def __init__(self, pipeline: Pipeline, tuning: "Tuning") -> None:
        super().__init__()
        self.pipeline, self.schema = pipeline, tuning.schema
        self.bench_of = lambda text: tuning.benches.get(text)  # A function is not copied with the module.

    def forward(self, text: str) -> dspy.Prediction:
        return self.pipeline(text, self.schema, bench=self.bench_of(text))


@dataclass(frozen=True)
class Tuning:
    schema: Schema
    train: Sequence[dspy.Example]
    grade: Grade
    teacher: Gateway
    score: float
    """Of the pipeline that is to be improved."""
    runs: int
    """About how many documents the budget pays for."""
    used: Sequence[str]
    """The predictors that this dataset calls."""
    benches: Mapping[str, Bench]
    """By the text of each example."""

    def is_spent(self) -> bool:
        budget = self.teacher.budget
        return bool(budget and budget.spent >= budget.limit)

    def metric(self, example: dspy.Example, prediction: dspy.Prediction, trace: Any = None) -> float:
        return self.grade(example, prediction)[0]

    @property
    def teacher_settings(self) -> dict[str, Any]:
        return {"lm": self.teacher.lm, "adapter": self.teacher.adapter}

    def parts(self, held_out: int) -> dict[str, list[dspy.Example]]:
        """An optimizer chooses by examples of its own, so that the validation split stays unseen."""
        size = max(min(held_out, len(self.train) // 2), 1)
        return {"valset": list(self.train[:size]), "trainset": list(self.train[size:] or self.train)}


def bootstrap(start: Pipeline, tuning: Tuning) -> Pipeline:
    optimizer = dspy.BootstrapFewShot(
        tuning.metric,
        metric_threshold=max(tuning.score, 0.01),
        teacher_settings=tuning.teacher_settings,
        max_bootstrapped_demos=NEW_DEMOS,
        max_labeled_demos=0,
        max_errors=tuning.runs + 1,
    )
    tuned: Pipeline = optimizer.compile(Bound(start, tuning), trainset=tuning.train[: tuning.runs]).pipeline
    # It starts from no demonstrations, but a small model needs those that show it may decline.
    for before, after in zip(start.predictors(), tuned.predictors(), strict=True):
        known = [demo.get("text") for demo in before.demos]
        after.demos = [*before.demos, *(demo for demo in after.demos if demo.get("text", "") not in known)]
    return tuned


def mipro(start: Pipeline, tuning: Tuning) -> Pipeline:
    optimizer = dspy.MIPROv2(
        tuning.metric,
        prompt_model=tuning.teacher.lm,
        teacher_settings=tuning.teacher_settings,
        max_bootstrapped_demos=NEW_DEMOS,
        max_labeled_demos=0,
        auto=None,
        num_candidates=CANDIDATES,
        num_threads=THREADS,
        max_errors=tuning.runs + 1,
    )
    parts = tuning.parts(tuning.runs // 10)
    trials = max(min(tuning.runs // 2 // len(parts["valset"]), 20), 1)
    logging.getLogger("optuna").disabled = True
    tuned: Pipeline = optimizer.compile(
        Bound(start, tuning),
        **parts,
        num_trials=trials,
        minibatch=False,
        # Either would put more into the proposer's prompt than a small context holds.
        program_aware_proposer=False,
        data_aware_proposer=not tuning.teacher.embedded,
    ).pipeline
    return tuned


def gepa(start: Pipeline, tuning: Tuning) -> Pipeline:
    def feedback(
        gold: Any, pred: Any, trace: Any = None, pred_name: Any = None, pred_trace: Any = None
    ) -> dspy.Prediction:
        score, faults = tuning.grade(gold, pred)
        doubts = [f"The critique said of {found.target}: {found.cause}." for found in pred.extraction.findings[:5]]
        return dspy.Prediction(score=score, feedback=" ".join([faults, *doubts]))

    proposer = InstructionProposer(additional_instructions="Keep it short, and quote no value from the examples.")

    def propose(candidate: dict[str, str], reflective_dataset: Any, components_to_update: list[str]) -> dict[str, str]:
        try:
            return dict(proposer(candidate, reflective_dataset, components_to_update))
        except (DSPyError, ValueError):  # An error would end the search, and lose the best so far.
            logging.getLogger("tabwright").debug("No instruction was proposed", exc_info=True)
            return {name: candidate[name] for name in components_to_update}

    turns = cycle(tuning.used)
    optimizer = dspy.GEPA(
        feedback,
        max_metric_calls=tuning.runs,
        reflection_lm=tuning.teacher.lm,
        reflection_minibatch_size=MINIBATCH,
        component_selector=lambda *state, **more: [f"pipeline.{next(turns)}"],
        num_threads=THREADS,
        instruction_proposer=propose,
        gepa_kwargs={"stop_callbacks": [lambda state: tuning.is_spent()]},
    )
    tuned: Pipeline = optimizer.compile(Bound(start, tuning), **tuning.parts(tuning.runs // 6)).pipeline
    return tuned


OPTIMIZERS = {"bootstrap": bootstrap, "mipro": mipro, "gepa": gepa}
