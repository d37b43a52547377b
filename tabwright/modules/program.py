"""A saved program: a folder whose `program.json` has the instructions and demonstrations of each predictor."""

import json
import logging
from pathlib import Path
from typing import Any, Literal

import dspy
from pydantic import BaseModel

from tabwright.core.errors import UsageError
from tabwright.core.files import write_files
from tabwright.core.saved import add_checksum, check_unedited, read_saved
from tabwright.modules.plan import TYPE_WORDS

FORMAT_VERSION = 2
FILE = "program.json"
# Of format 1's predictors, these have a successor under the same name.
_STILL_NAMED = ("extract.read_record", "validate.choose", "code", "debug")


class Prompt(BaseModel):
    inputs: list[str]
    output: str
    instructions: str
    demos: list[dict[str, Any]]


class Program(BaseModel):
    format_version: int = FORMAT_VERSION
    strategy: Literal["narrow", "whole"] | None = None
    """None if its prompts suit any."""
    report: dict[str, Any] = {}
    predictors: dict[str, Prompt]
    synonyms: dict[str, dict[str, list[str]]] = {}
    """By table and column. They join the schema's `x-synonyms`."""
    thresholds: dict[str, dict[str, float]] = {}
    """By table and column, the probability below which a value counts as not stated."""

    @classmethod
    def of(cls, module: dspy.Module, strategy: Any = None) -> "Program":
        own: dict[str, Any] = {name: getattr(module, name, {}) for name in ("synonyms", "thresholds")}
        return cls(strategy=strategy, predictors=prompts_of(module), **own)

    def apply(self, module: dspy.Module, origin: Path | None) -> None:
        """A predictor that the program does not name keeps its own prompt."""
        known, own_prompts = dict(module.named_predictors()), prompts_of(module)
        module.synonyms, module.thresholds = self.synonyms, self.thresholds
        for name, prompt in self.predictors.items():
            own = own_prompts.get(name)
            if not own or prompt.output != own.output or not set(prompt.inputs) <= set(own.inputs):
                raise UsageError(f"The program {origin} has a predictor {name!r} that fits none of this Tabwright's.")
            if any(prompt.output not in demo for demo in prompt.demos):
                raise UsageError(f"In the program {origin}, a demonstration of {name!r} has no {prompt.output!r}.")
            known[name].signature = known[name].signature.with_instructions(prompt.instructions)
            known[name].demos = [dspy.Example(**demo) for demo in prompt.demos]

    def export(self, folder: Path, overwrite: bool) -> Path:
        """As `save`, with a checksum, and not over a file that was edited."""
        if not overwrite:
            check_unedited(folder / FILE)
        self.save(folder)
        add_checksum(folder / FILE)
        return folder

    def save(self, folder: Path) -> None:
        text = json.dumps(self.model_dump(), indent=2, ensure_ascii=False, default=str)
        write_files({folder / FILE: f"{text}\n".encode(errors="replace")})


def prompts_of(module: dspy.Module) -> dict[str, Prompt]:
    return {
        name: Prompt(
            inputs=list(predictor.signature.input_fields),
            output=next(iter(predictor.signature.output_fields)),
            instructions=predictor.signature.instructions,
            demos=[
                {key: demo[key] for key in predictor.signature.fields if key in demo}
                for demo in predictor.demos
                if next(iter(predictor.signature.output_fields)) in demo
            ],
        )
        for name, predictor in module.named_predictors()
    }


def read_program(folder: Path) -> Program:
    program = read_saved(folder if folder.is_file() else folder / FILE, Program, FORMAT_VERSION, older=(1,))
    return _from_format_1(program, folder) if program.format_version == 1 else program


def _from_format_1(program: Program, origin: Path) -> Program:
    """Its `read_rows` read one table at a time, where `read_record` now reads them all. `write` is `code`."""
    old = program.predictors
    kept = {name: prompt for name, prompt in old.items() if name in _STILL_NAMED}
    if rows := old.get("extract.read_rows"):
        demos = [_as_record(demo) for demo in rows.demos if isinstance(demo.get("rows"), list)]
        kept.setdefault("extract.read_record", rows.model_copy(update={"output": "record", "demos": demos}))
    if write := old.get("write"):
        demos = [{"question": demo.get("question"), "code": demo["query"]} for demo in write.demos if "query" in demo]
        kept["code"] = Prompt(inputs=["question"], output="code", instructions=write.instructions, demos=demos)
    if plan := old.get("plan"):
        demos = [
            demo | {"plan": {"columns": [], "type": TYPE_WORDS.get(demo.get("answer_type", ""))} | demo["plan"]}
            for demo in plan.demos
            if isinstance(demo.get("plan"), dict)
        ]
        kept["planner.plan"] = plan.model_copy(update={"inputs": ["tables", "question"], "demos": demos})
    if left := sorted(old.keys() - kept.keys() - {"extract.read_rows", "write", "plan"}):
        logging.getLogger("tabwright").warning(
            "The program %s has prompts that are no longer used: %s. Optimize again to replace them.",
            origin,
            ", ".join(left),
        )
    return program.model_copy(update={"format_version": FORMAT_VERSION, "predictors": kept})


def _as_record(demo: dict[str, Any]) -> dict[str, Any]:
    fields, rows = str(demo.get("field_list", "")), demo["rows"]
    if len(rows) == 1:
        return {"field_list": fields, "text": demo.get("text"), "record": rows[0]}
    nested = "\n".join(["- rows (a list of rows)", *(f"  {line}" for line in fields.splitlines())])
    return {"field_list": nested, "text": demo.get("text"), "record": {"rows": rows}}
