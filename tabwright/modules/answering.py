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
from tabwright.modules.code import CODE_TOKENS, DEMOS, LANGUAGES, Debug, WriteCode, code_in
from tabwright.modules.plan import TYPE_WORDS, PlanQuery
from tabwright.modules.predictors import current_profile, predictor, sureness, with_second_try
from tabwright.modules.restate import RestateQuestion
from tabwright.modules.shapes import TEXT
from tabwright.query import outline
from tabwright.query.conditions import is_suspect
from tabwright.query.context import Context
from tabwright.query.grammar import sql_grammar
from tabwright.query.running import Runner, signature
from tabwright.query.search import Embed
from tabwright.sandbox.reading import parsed

STAGES = ("plan", "vote", "examples", "debug")
DEBUG_ROUNDS, SAMPLING = 3, 0.8
SURE = 0.3
"""A first program of this probability that passes every check needs no vote."""
SUSPECT = 0.2
"""The weight of the vote of a program that looks wrong but may be right."""


@dataclass(frozen=True)
class Asking:
    """All that a question is asked with."""

    runner: Runner
    strategy: Strategy = "auto"
    votes: int | None = None
    embed: Embed | None = None
    solved: Callable[[str], Sequence[Solved]] = lambda question: ()
    without: Collection[str] = ()


class Candidate(NamedTuple):
    answer: Answer
    chance: float = 0
    weight: float = 1

    @property
    def is_found(self) -> bool:
        return self.answer.answer not in (None, [])


class AnswerQuestion(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.question, self.planner = RestateQuestion(), PlanQuery()
        self.code, self.debug = predictor(WriteCode, DEMOS), predictor(Debug)

    def forward(self, question: str, asking: Asking, earlier: str = "") -> dspy.Prediction:
        """The prediction has the `answer`, and all the `candidates` that were run."""
        runner, profile = asking.runner, current_profile().preset(asking.strategy)
        restated = self.question(question, earlier).question
        solved = [own for own in asking.solved(restated) if runner.engine in own.code]
        known = (own.code[runner.engine] for own in solved if _wording(own.question) == _wording(restated))
        remembered = (Candidate(runner.attempt(code, None, restated, (), is_accepted=True)) for code in known)
        candidates = [candidate for candidate in remembered if candidate.is_found]
        if not candidates:
            context = Context(restated, question, runner, asking.embed, profile.fields_per_call // 2)
            plan = self._plan(context, asking, profile)
            lacking = Answer(None, plan.type, reason=f"the tables have nothing on {plan.lacking!r}")
            is_lacking = context.is_unknown(plan.lacking)
            candidates = [Candidate(lacking)] if is_lacking else self._written(context, plan, solved, asking, profile)
        answer = _elected(candidates)
        if answer.reason is None and (cause := runner.doubt(answer, question)):
            answer = Answer(None, answer.type, answer.code, reason=cause)
        return dspy.Prediction(answer=replace(answer, question=restated), candidates=[own.answer for own in candidates])

    def _plan(self, context: Context, asking: Asking, profile: ModelProfile) -> dspy.Prediction:
        if "plan" in asking.without:
            return dspy.Prediction(columns=[], lacking="", type=None, steps="")
        plan = self.planner(context.columns, profile, **context.for_plan())
        # A model that plans in no steps takes rankings for tables, and the reverse.
        if not profile.steps and "examples" not in asking.without:
            like = context.similar(None, 1)[0].type
            plan.type = like if (plan.type, like) == ("table", "list[category]") else plan.type
            plan.type = None if like == "table" != plan.type else plan.type
        return plan

    def _written(
        self, context: Context, plan: dspy.Prediction, solved: list[Solved], asking: Asking, profile: ModelProfile
    ) -> list[Candidate]:
        runner, without, is_sql = asking.runner, asking.without, asking.runner.engine == "sql"
        wanted: AnswerType | None = plan.type
        examples = "" if "examples" in without else context.examples(wanted, solved)
        given = context.for_code(plan.columns, examples)
        # A plan often says names where numbers are meant.
        kind = TYPE_WORDS.get(wanted or "", "").replace("of names", "of values")
        given |= {"language": LANGUAGES[runner.engine], "answer_type": kind}
        demos = [own for own in self.code.demos if own["code"].upper().startswith(("SELECT", "WITH")) == is_sql]
        guides = {"plan": plan.steps, "examples": examples, "demos": demos}
        held = {"x-grammar": sql_grammar(context.writable(examples), runner.names, wanted)}
        config = {"shape": TEXT | (held if profile.spans and is_sql else {}), "max_tokens": CODE_TOKENS}
        attempt = cache(lambda code, strict: runner.attempt(code, wanted, context.wording, context.mentions, strict))

        def candidate(write: dspy.Predict, temperature: float, strict: bool = False, **more: Any) -> Candidate:
            def call() -> Candidate:
                reply = write(**given, **more, config=config | {"temperature": temperature})
                answer = attempt(code_in(reply[next(iter(write.signature.output_fields))]), strict)
                is_odd = (
                    is_sql and answer.code and not answer.reason and is_suspect(parsed(answer.code), context.wording)
                )
                return Candidate(answer, sureness(reply) if reply.get("logprobs") else 0, SUSPECT if is_odd else 1)

            try:
                return with_second_try(call)
            except CutOffError as error:
                return Candidate(Answer(None, wanted, reason=str(error)))

        candidates = [first := candidate(self.code, 0, **guides)]
        if "vote" not in without and not (first.is_found and first.chance * first.weight >= SURE):
            others = range((asking.votes or profile.votes) - 1)
            candidates += in_parallel(lambda _: candidate(self.code, SAMPLING, **guides), others)
        failed = [first.answer]
        while not any(own.is_found for own in candidates) and "debug" not in without and len(failed) <= DEBUG_ROUNDS:
            is_empty = any(own.reason in (None, NO_ROW) for own in failed)
            failures = (f"- {runner.as_written(own.code or '')}\n  Failed: {own.reason or NO_ROW}" for own in failed)
            candidates.append(again := candidate(self.debug, 0, is_empty, failures="\n".join(failures)))
            if is_empty or again.answer.code in [own.code for own in failed]:
                break
            failed.append(again.answer)
        return candidates


def _wording(question: str) -> list[str]:
    """With its signs, which are all that tells `> 5` from `< 5`."""
    return question.casefold().rstrip("?. ").split()


def _elected(candidates: Sequence[Candidate]) -> Answer:
    """Of those with the commonest result, the likeliest."""
    groups: dict[str, list[Candidate]] = defaultdict(list)
    for own in (own for own in candidates if own.is_found):
        groups[signature(own.answer)].append(own)
    if not groups:
        return next((own for own in candidates if own.answer.reason in (None, NO_ROW)), candidates[0]).answer
    best = max(groups.values(), key=lambda group: (sum(own.weight for own in group), max(own.chance for own in group)))
    winner = max(best, key=lambda own: (own.weight, own.chance)).answer
    note = f"{len(best)} of {sum(map(len, groups.values()))} votes gave this answer"
    return replace(winner, notes=[*winner.notes, *[note] * (len(groups) > 1)])


class PlainAnswer(dspy.Module):
    """The baseline: the tables and the question, one call, and whatever its code gives."""

    def __init__(self) -> None:
        super().__init__()
        self.code = predictor(WriteCode)

    def forward(self, question: str, asking: Asking, earlier: str = "") -> dspy.Prediction:
        runner, is_sql = asking.runner, asking.runner.engine == "sql"
        tables = outline.described(runner.catalog, runner.names if is_sql else repr, True)
        given = {"language": LANGUAGES[runner.engine], "tables": tables, "question": f"{earlier} {question}".strip()}
        code = code_in(self.code(**given, config={"shape": TEXT, "max_tokens": CODE_TOKENS}).code)
        with suppress(CodeError):
            code = runner.names.with_real(parsed(code)).sql("duckdb") if is_sql else code
        return dspy.Prediction(answer=(answer := runner.plainly(code)), candidates=[answer])
