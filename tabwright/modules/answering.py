"""The way from a question to its answer: plan, write candidates, run them, debug, and vote."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import dspy

from tabwright.core.answer import NO_ROW, Answer, AnswerType, CodeError, Solved
from tabwright.core.errors import CutOffError
from tabwright.core.profile import ModelProfile, Strategy
from tabwright.core.threads import in_parallel
from tabwright.modules.code import CODE_TOKENS, LANGUAGES, CodeTask, WriteCode, WriteQuery, program_in
from tabwright.modules.debug import DebugQuery
from tabwright.modules.missing_field import FindMissingFacts
from tabwright.modules.plan import PlanQuery
from tabwright.modules.predictors import current_profile, predictor
from tabwright.modules.restate import RestateQuestion
from tabwright.modules.shapes import TEXT
from tabwright.query import outline
from tabwright.query.conditions import is_suspect
from tabwright.query.context import Context
from tabwright.query.grammar import sql_grammar
from tabwright.query.running import Runner, signature
from tabwright.query.search import Embed
from tabwright.sandbox.reading import parsed

STAGES = ("plan", "vote", "examples", "grammar", "debug")
DEBUG_ROUNDS, SAMPLING_TEMPERATURE = 3, 0.8
FIELDS_PER_SHOWN_COLUMN = 2
"""The number of a schema's fields that take about the room of one column that is shown with its values."""
SURE = 0.3
"""A first program of this probability that passes every check needs no vote."""
SUSPECT = 0.2
"""The weight of the vote of a program that looks wrong but may be right."""


@dataclass(frozen=True)
class Asking:
    """The tables and the settings with which a question is asked."""

    runner: Runner
    strategy: Strategy = "auto"
    votes: int | None = None
    embed: Embed | None = None
    solved: Callable[[str], Sequence[Solved]] = lambda question: ()
    without: Collection[str] = ()
    may_decline: bool = True
    """Whether the plan may find that the tables lack something. It may not once that has been added."""


class Lacking(NamedTuple):
    """What the tables lack for a question. It `is_sure` if the plan said so, and else only a second look did."""

    words: str
    is_sure: bool


class _Attempt(NamedTuple):
    """The answer of one program, with the model's probability for the program and the weight of its vote."""

    answer: Answer
    chance: float = 0
    weight: float = 1
    lacking: Lacking | None = None

    @property
    def is_found(self) -> bool:
        return self.answer.answer not in (None, [])


class AnswerQuestion(dspy.Module):
    """Answers a question from tables.

    The prediction has the `answer`, all the `candidates` that were run, and what the tables are `lacking` for it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.question, self.planner = RestateQuestion(), PlanQuery()
        coder, debugger = WriteQuery(), DebugQuery()
        # Saved programs know these predictors as `code` and `debug`, and DSPy takes the first name that it finds.
        self.code, self.debug = coder.write, debugger.correct
        self.coder, self.debugger = coder, debugger

    def forward(self, question: str, asking: Asking, earlier: str = "") -> dspy.Prediction:
        """Restate the question, and run its remembered code, or else plan, write, debug and vote."""
        restated = self.question(question, earlier).question
        solved = [example for example in asking.solved(restated) if asking.runner.engine in example.code]
        attempts = _remembered(restated, solved, asking.runner) or self._written(restated, question, solved, asking)
        answer = _elected(attempts)
        if answer.reason is None and (cause := asking.runner.doubt(answer, question)):
            answer = Answer(None, answer.type, answer.code, reason=cause)
        candidates = [attempt.answer for attempt in attempts]
        return dspy.Prediction(
            answer=replace(answer, question=restated), candidates=candidates, lacking=attempts[0].lacking
        )

    def _written(self, restated: str, original: str, solved: list[Solved], asking: Asking) -> list[_Attempt]:
        """Plan, write programs until one is sure or the votes are cast, and debug if none gives a result."""
        runner, profile = asking.runner, current_profile().preset(asking.strategy)
        context = Context(restated, original, runner, asking.embed, profile.fields_per_call // FIELDS_PER_SHOWN_COLUMN)
        plan = self._planned(context, asking, profile)
        if asking.may_decline and (lacking := _lacking(plan, context, profile)):
            declined = Answer(None, plan.type, reason=f"the tables have nothing on {lacking.words!r}")
            return [_Attempt(declined, lacking=lacking)]
        examples = "" if "examples" in asking.without else context.examples(plan.type, solved)
        is_held = profile.spans and runner.engine == "sql" and "grammar" not in asking.without
        grammar = sql_grammar(context.writable(examples), runner.names, plan.type) if is_held else None
        task = CodeTask(runner.engine, context.for_code(plan.columns, examples), plan.type, grammar)
        trials = _Trials(context, plan.type)

        def written(temperature: float) -> _Attempt:
            return trials.attempt(self.coder, task=task, plan=plan.steps, examples=examples, temperature=temperature)

        first = written(0)
        attempts = [first]
        if "vote" not in asking.without and not (first.is_found and first.chance * first.weight >= SURE):
            attempts += in_parallel(lambda _: written(SAMPLING_TEMPERATURE), range((asking.votes or 1) - 1))
        if "debug" not in asking.without and not any(attempt.is_found for attempt in attempts):
            attempts += self._debugged(task, first.answer, trials, runner)
        return attempts

    def _planned(self, context: Context, asking: Asking, profile: ModelProfile) -> dspy.Prediction:
        """Return the plan. Where a model plans in no steps, the likest worked example corrects its type."""
        if "plan" in asking.without:
            return dspy.Prediction(columns=[], lacking="", type=None, steps="")
        plan = self.planner(**context.for_plan(), columns=context.columns, profile=profile)
        if profile.steps or "examples" in asking.without:
            return plan
        # Such a model takes rankings for tables, and the reverse.
        usual_type = context.similar(None, 1)[0].type
        if plan.type == "table" and usual_type == "list[category]":
            return plan.copy(type=usual_type)
        return plan.copy(type=None) if usual_type == "table" and plan.type != "table" else plan

    def _debugged(self, task: CodeTask, first: Answer, trials: "_Trials", runner: Runner) -> list[_Attempt]:
        """Have the code corrected until it gives a result or repeats itself. An empty result gets one correction."""
        failed, attempts = [first], []
        for _ in range(DEBUG_ROUNDS):
            is_empty = any(answer.reason in (None, NO_ROW) for answer in failed)
            failures = [(runner.as_written(answer.code or ""), answer.reason or NO_ROW) for answer in failed]
            attempts.append(again := trials.attempt(self.debugger, strict=is_empty, task=task, failures=failures))
            if again.is_found or is_empty or again.answer.code in [answer.code for answer in failed]:
                break
            failed.append(again.answer)
        return attempts


class _Trials:
    """Runs the programs that are written for one question. A program that is written twice is run once."""

    def __init__(self, context: Context, wanted: AnswerType | None) -> None:
        self._context, self._wanted = context, wanted
        self._run = cache(
            lambda code, strict: context.runner.attempt(code, wanted, context.wording, context.mentions, strict)
        )

    def attempt(self, writer: dspy.Module, strict: bool = False, **inputs: Any) -> _Attempt:
        """Have a module write a program from these inputs, and check and run it."""
        try:
            program = writer(**inputs)
        except CutOffError as error:
            return _Attempt(Answer(None, self._wanted, reason=str(error)))
        answer = self._run(program.code, strict)
        has_run = self._context.runner.engine == "sql" and answer.code and not answer.reason
        is_odd = has_run and is_suspect(parsed(answer.code or ""), self._context.wording)
        return _Attempt(answer, program.chance, SUSPECT if is_odd else 1)


def _lacking(plan: dspy.Prediction, context: Context, profile: ModelProfile) -> Lacking | None:
    """Return what the tables lack for a question.

    Extracted ones often lack something, so they get a second look. So does the word of a model that plans in no steps,
    which takes "frequency" for a fact that a column must hold.
    """
    said = Lacking(plan.lacking, is_sure=True) if context.is_unknown(plan.lacking) else None
    may_lack = any(table.database for table in context.catalog.values()) and context.is_unknown(context.question)
    needs_second_look = not profile.steps if said else may_lack
    if not needs_second_look:
        return said
    missing = FindMissingFacts()(**context.for_missing_facts()).missing
    if missing is None:
        return said
    return next((said or Lacking(words, is_sure=False) for words in missing if context.is_unknown(words)), None)


def _remembered(question: str, solved: Sequence[Solved], runner: Runner) -> list[_Attempt]:
    """Run the code that the memory has for this very question, and return the attempts that gave a result."""
    known = (example.code[runner.engine] for example in solved if _wording(example.question) == _wording(question))
    attempts = (_Attempt(runner.attempt(code, None, question, (), is_accepted=True)) for code in known)
    return [attempt for attempt in attempts if attempt.is_found]


def _wording(question: str) -> list[str]:
    """Return a question's words with their signs, which are all that tells `> 5` from `< 5`."""
    return question.casefold().rstrip("?. ").split()


def _elected(attempts: Sequence[_Attempt]) -> Answer:
    """Return the likeliest answer among those with the commonest result. With no result, an empty one goes first."""
    groups: dict[str, list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        if attempt.is_found:
            groups[signature(attempt.answer)].append(attempt)
    if not groups:
        return next((attempt for attempt in attempts if attempt.answer.reason in (None, NO_ROW)), attempts[0]).answer

    def support(group: list[_Attempt]) -> tuple[float, float]:
        return sum(attempt.weight for attempt in group), max(attempt.chance for attempt in group)

    best = max(groups.values(), key=support)
    winner = max(best, key=lambda attempt: (attempt.weight, attempt.chance)).answer
    if len(groups) == 1:
        return winner
    note = f"{len(best)} of {sum(map(len, groups.values()))} votes gave this answer"
    return replace(winner, notes=[*winner.notes, note])


class PlainAnswer(dspy.Module):
    """Answers as the baseline does: one call with the tables and the question, and whatever its code gives."""

    def __init__(self) -> None:
        super().__init__()
        self.code = predictor(WriteCode)

    def forward(self, question: str, asking: Asking, earlier: str = "") -> dspy.Prediction:
        """Write one program and run it, with no check."""
        runner, is_sql = asking.runner, asking.runner.engine == "sql"
        tables = outline.described(runner.catalog, runner.names if is_sql else repr, True)
        given = {"language": LANGUAGES[runner.engine], "tables": tables, "question": f"{earlier} {question}".strip()}
        code = program_in(self.code(**given, config={"shape": TEXT, "max_tokens": CODE_TOKENS}), "code").code
        with suppress(CodeError):
            code = runner.names.with_real(parsed(code)).sql("duckdb") if is_sql else code
        answer = runner.plainly(code)
        return dspy.Prediction(answer=answer, candidates=[answer])
