"""What `optimize` can improve: extraction from labelled documents, or answers to labelled questions."""

import random
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

import dspy

from tabwright.checks.words import keys
from tabwright.core.document import Document
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.extraction import Extraction
from tabwright.core.records import record_of
from tabwright.datasets.cells import Labels
from tabwright.datasets.examples import Dataset
from tabwright.datasets.metrics import exact
from tabwright.datasets.summary import Scored, scored
from tabwright.flows.asking import Asker
from tabwright.flows.extractor import Extractor
from tabwright.flows.labelled_questions import LabelledQuestions, solved
from tabwright.flows.runtime import Runtime
from tabwright.memory.recall import Recall
from tabwright.modules.labelled import LabelledText
from tabwright.modules.teaching import taught

DEMONSTRATIONS, MOST_SOLVED = 4, 12
Item = TypeVar("Item")


class Subject(Protocol):
    name: str
    measure: str
    train: list[tuple[str, Any]]
    """Each text with its label."""
    validation: list[Document]

    def start(self) -> dspy.Module: ...

    def taught(self, start: Any) -> dspy.Module:
        """With demonstrations made from the labels alone."""

    def run(self, module: dspy.Module, text: str) -> dspy.Prediction: ...

    def grade(self, example: dspy.Example, prediction: dspy.Prediction) -> tuple[float, str]: ...

    def score(self, module: dspy.Module, document: Document) -> float: ...


class DocumentSubject:
    measure = "exact F1"

    def __init__(self, folder: Path, held_out: int, runtime: Runtime) -> None:
        dataset, self.runtime = Dataset(folder, runtime.settings.locale), runtime
        split = dataset.training(runtime.reporter.note, runtime.parsers)
        self.name, self.schema = dataset.name, dataset.schema
        distinct = {keys(example.document.text): example for example in split.examples}
        train, validation = _parts(list(distinct.values()), held_out, folder, split.problems, runtime)
        self.train = [(example.document.text, example.record) for example in train]
        self.validation = [example.document for example in validation]
        self._examples = {example.document.text: example for example in distinct.values()}
        self._labels = Labels(self.schema, split)

    def start(self) -> dspy.Module:
        return self.runtime.pipeline()

    def taught(self, start: Any) -> dspy.Module:
        room = self.runtime.model().profile.preset(start.strategy).passage_size
        return taught(start, (LabelledText(self.schema.root, *example) for example in self.train), room)

    def run(self, module: dspy.Module, text: str) -> dspy.Prediction:
        return dspy.Prediction(extraction=Extractor(self.runtime, self.schema, module)(self._examples[text].document))

    def grade(self, example: dspy.Example, prediction: dspy.Prediction) -> tuple[float, str]:
        result = self._scored(example.record, prediction.extraction)
        wrong = [field for field in result.fields if not field.right][:10]
        faults = [f"{f.row} {f.column} is {f.predicted!r} but should be {f.label!r}.".strip() for f in wrong]
        doubts = [f"The critique said of {f.target}: {f.cause}." for f in prediction.extraction.findings[:5]]
        return result.f1, " ".join([*(faults or ["Every cell is right."]), *doubts])

    def score(self, module: dspy.Module, document: Document) -> float:
        extraction = self.run(module, document.text).extraction
        return self._scored(self._examples[document.text].record, extraction).f1

    def _scored(self, label: Any, extraction: Extraction) -> Scored:
        record = record_of(extraction.root) if extraction.root else None
        return scored(*self._labels.paired(label, record), {"exact": exact})


class QuestionSubject:
    measure = "accuracy"

    def __init__(self, folder: Path, held_out: int, runtime: Runtime) -> None:
        self._dataset, self.runtime = LabelledQuestions(folder, runtime.settings, runtime.reporter.note), runtime
        self._cases = {case.question.text: case for case in self._dataset.training()}
        # Neighbours in a file ask about the same table, so the held-out part is spread over all of it.
        shuffled = random.Random(0).sample(list(self._cases.values()), len(self._cases))
        self._train, validation = _parts(shuffled, held_out, folder, self._dataset.problems, runtime)
        self.name, self.validation = self._dataset.name, [case.document for case in validation]
        self.train = [(case.question.text, case.question.answer) for case in self._train]
        self._asker = Asker(
            runtime, recall=Recall(runtime.settings.model_copy(update={"memory": False}), runtime.reporter.note)
        )

    def start(self) -> dspy.Module:
        return self._asker.module

    def taught(self, start: Any) -> dspy.Module:
        found = solved(self._train[:MOST_SOLVED], self._asker)
        module = start.deepcopy()
        for case, own in islice({case.question.type: (case, own) for case, own in found}.values(), DEMONSTRATIONS):
            runner = self._asker.asking(case.catalog).runner
            module.code.demos.append(
                dspy.Example(question=own.question, code=runner.as_written(own.code[runner.engine]))
            )
        return module

    def run(self, module: dspy.Module, text: str) -> dspy.Prediction:
        case = self._cases[text]
        return module(text, self._asker.asking(case.catalog), case.question.after)

    def grade(self, example: dspy.Example, prediction: dspy.Prediction) -> tuple[float, str]:
        answer = prediction.answer
        if self._cases[example.text].accepts(answer):
            return 1, "The answer is right."
        return (
            0,
            f"{answer.code} gave {answer.reason or answer.answer!r:.200}, and should give {example.record!r:.200}.",
        )

    def score(self, module: dspy.Module, document: Document) -> float:
        with suppress(DocumentError):
            return float(self._cases[document.text].accepts(self.run(module, document.text).answer))
        return 0


def _parts(
    examples: list[Item], held_out: int, folder: Path, problems: Sequence[str], runtime: Runtime
) -> tuple[list[Item], list[Item]]:
    for problem in problems:
        runtime.reporter.note(f"Label left out: {problem}")
    if len(examples) < 2:
        raise UsageError(f"{folder} needs at least two train examples that are not in its test split.")
    size = min(held_out, len(examples) // 2)
    return examples[size:], examples[:size]
