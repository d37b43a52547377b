"""For a strong model: name the answer's type, plan, choose columns, write code, and debug it."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import dspy

from tabwright.core.answer import ANSWER_TYPES, Answer
from tabwright.core.catalog import Catalog, Profile
from tabwright.core.duck import quoted
from tabwright.core.errors import MalformedReplyError
from tabwright.core.threads import in_parallel
from tabwright.modules.attempts import DEBUG_ROUNDS, SAMPLING, QueryContext, elected
from tabwright.modules.predictors import predictor, with_second_try
from tabwright.modules.shapes import MAYBE_TEXT, TEXT, choice, list_of, object_of, plain_text
from tabwright.questions.linking import Linker
from tabwright.questions.values import named_values
from tabwright.questions.wording import Wording

SHOWN_VALUES, SHOWN_CHARACTERS, SHOWN_LINKS = 6, 40, 12
LANGUAGES = {
    "sql": "One DuckDB SELECT whose result has one column, or a group and its number. A lambda is `lambda x: x + 1`.",
    "pandas": "Python that sets `answer`. It has `pd`, `np`, each table as `tables[name]`, and the first as `df`.",
}
_CODE = {"shape": TEXT, "max_tokens": 400}


class NameType(dspy.Signature):
    """Say which type of answer the question asks for: boolean, category (one name, text or date), number, list[category] or list[number]."""  # noqa: E501

    tables: str = dspy.InputField()
    question: str = dspy.InputField()
    type: str = dspy.OutputField()


class Plan(dspy.Signature):
    """Plan how to answer the question from the tables alone, as {"steps": a few short steps of one operation each, "lacking": null}. If the tables do not hold what it asks about, give no steps, and say in "lacking" what is not there."""  # noqa: E501

    tables: str = dspy.InputField()
    question: str = dspy.InputField()
    named_values: str = dspy.InputField()
    answer_type: str = dspy.InputField()
    plan: Any = dspy.OutputField()


class ChooseColumns(dspy.Signature):
    """List the names of the columns that the plan needs, spelled as in the tables."""

    tables: str = dspy.InputField()
    question: str = dspy.InputField()
    plan: str = dspy.InputField()
    columns: Any = dspy.OutputField()


class WriteCode(dspy.Signature):
    """Write code that computes the answer from the tables. Never put the answer or any rows into the code itself."""

    language: str = dspy.InputField()
    tables: str = dspy.InputField()
    question: str = dspy.InputField()
    named_values: str = dspy.InputField()
    answer_type: str = dspy.InputField()
    plan: str = dspy.InputField()
    code: str = dspy.OutputField()


class Debug(dspy.Signature):
    """The code failed. Write it again, whole, so that it answers the question from the tables."""

    language: str = dspy.InputField()
    tables: str = dspy.InputField()
    question: str = dspy.InputField()
    named_values: str = dspy.InputField()
    answer_type: str = dspy.InputField()
    failures: str = dspy.InputField()
    corrected_code: str = dspy.OutputField()


class CodeAnswer(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.answer_type, self.plan, self.columns = predictor(NameType), predictor(Plan), predictor(ChooseColumns)
        self.code, self.debug = predictor(WriteCode), predictor(Debug)

    def forward(self, question: str, context: QueryContext) -> dspy.Prediction:
        with context.model():
            return dspy.Prediction(answer=self._answer(question, context), sql=None)

    def _answer(self, question: str, context: QueryContext) -> Answer:
        given = {"tables": described(context.catalog), "question": question}
        wanted = with_second_try(lambda: _one_type(self.answer_type(**given, config=choice(ANSWER_TYPES)).type))
        asked = given | {"named_values": _named_values(question, context), "answer_type": wanted}
        shape = object_of({"steps": list_of(TEXT), "lacking": MAYBE_TEXT})
        steps, lacking = with_second_try(lambda: _steps(self.plan(**asked, config={"shape": shape}).plan))
        if lacking and not steps:
            return Answer(None, wanted, reason=f"the tables do not answer this: {lacking}")
        columns = self.columns(**given, plan=steps, config={"shape": list_of(TEXT)}).columns
        asked["language"] = LANGUAGES[context.engine]
        relevant = {"tables": described(context.catalog, columns if isinstance(columns, list) else ()), "plan": steps}
        recalled = [
            {"question": s.question, "code": s.code[context.engine]} for s in context.solved if context.engine in s.code
        ]

        def vote(number: int) -> Answer:
            config = _CODE | {"temperature": SAMPLING * bool(number)}
            demos = [*self.code.demos, *recalled]
            code = with_second_try(lambda: _code(self.code(**asked | relevant, demos=demos, config=config).code))
            return self._debugged(context.attempt(code, wanted), asked, context)

        return elected(in_parallel(vote, range(context.votes)))

    def _debugged(self, answer: Answer, asked: dict[str, Any], context: QueryContext) -> Answer:
        failures = ""
        for _ in range(DEBUG_ROUNDS):
            if answer.reason is None:
                break
            failures += f"\n{answer.code}\nFailed: {answer.reason}\n"
            again = asked | {"failures": failures}
            code = with_second_try(lambda again=again: _code(self.debug(**again, config=_CODE).corrected_code))  # type: ignore[misc]
            answer = context.attempt(code, asked["answer_type"])
        return replace(
            answer, reason=answer.reason and f"the code failed {DEBUG_ROUNDS + 1} times; last, {answer.reason}"
        )


class WritePlainly(dspy.Signature):
    """Write the code that answers the question. Reply with the code alone, as a JSON string, such as "SELECT ..." for SQL."""  # noqa: E501

    language: str = dspy.InputField()
    tables: str = dspy.InputField()
    question: str = dspy.InputField()
    code: str = dspy.OutputField()


class PlainAnswer(dspy.Module):
    """The baseline: the columns and the question, one call, and whatever its code gives."""

    def __init__(self) -> None:
        super().__init__()
        self.code = predictor(WritePlainly)

    def forward(self, question: str, context: QueryContext) -> dspy.Prediction:
        # In a reply that is a JSON string, a small model would end the string at its first double quote.
        tables = "; ".join(
            f"{name} ({', '.join(f'`{column.name}`' for column in table.columns)})"
            for name, table in context.catalog.items()
        )
        language = {"sql": "SQL", "pandas": LANGUAGES["pandas"]}[context.engine]
        with context.model():
            reply = self.code(language=language, tables=tables, question=question, config=_CODE | {"max_tokens": 120})
        code = _code(reply.code).replace("`", '"')
        return dspy.Prediction(answer=context.attempt(code, None), sql=None)


def described(catalog: Catalog, relevant: Collection[Any] = ()) -> str:
    """With `relevant`, the other columns are only named."""
    wanted = {str(name).strip('"').lower() for name in relevant}
    lines = []
    for name, table in catalog.items():
        lines.append(f"- {quoted(name)}, {table.rows} rows")
        for column in table.columns:
            is_shown = not wanted or wanted & {column.name.lower(), f"{name}.{column.name}".lower()}
            lines.append(f"  - {quoted(column.name)}{f': {_profile(column)}' if is_shown else ''}")
        for link in table.links:
            own, parent = (", ".join(map(quoted, names)) for names in (link.own_columns, link.parent_columns))
            lines.append(f"  Each row belongs to one of {quoted(link.parent)}: its ({own}) are ({parent}) there.")
    return "\n".join(lines)


def _profile(column: Profile) -> str:
    parts: list[str] = ["list of texts" if column.kind == "list" else column.kind]
    parts += [f"{column.low} to {column.high}"] * (column.low is not None)
    if column.values:
        shown = ", ".join(repr(value[:SHOWN_CHARACTERS]) for value in column.values[:SHOWN_VALUES])
        parts.append(f"{column.distinct} values{', such as' if column.distinct > SHOWN_VALUES else ':'} {shown}")
    parts += [f"{column.missing} missing"] * bool(column.missing) + [column.description] * bool(column.description)
    return "; ".join(parts)


def _named_values(question: str, context: QueryContext) -> str:
    found = named_values(Linker(Wording(question[:1000], context.conventions), context.catalog, None))
    sure = [piece.meaning for piece in found if piece.score > 0.7][:SHOWN_LINKS]
    return "; ".join(f"{quoted(condition.term.column)} has {condition.value!r}" for condition in sure)


def _one_type(reply: Any) -> Any:
    if (name := str(reply).strip().lower()) not in ANSWER_TYPES:
        raise MalformedReplyError("the model named no type of answer")
    return name


def _steps(reply: Any) -> tuple[str, str | None]:
    plan = reply if isinstance(reply, dict) else {"steps": reply}
    steps = plan.get("steps") or []
    listed = "\n".join(f"- {step}" for step in (steps if isinstance(steps, list) else [steps]))
    return plain_text(listed), plain_text(str(plan["lacking"])) if plan.get("lacking") else None


def _code(reply: Any) -> str:
    if not isinstance(reply, str) or not reply.strip():
        raise MalformedReplyError("the model's reply has no code")
    fenced = re.fullmatch(r"```\w*\n(.*?)\n?```", reply.strip(), re.DOTALL)
    return plain_text(fenced.group(1) if fenced else reply)
