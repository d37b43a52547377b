"""The modules of a question, as a DSPy user meets them."""

import pytest
from support import scripted

from tabwright.core.errors import MalformedReplyError
from tabwright.core.profile import ModelProfile
from tabwright.modules.answering import AnswerQuestion
from tabwright.modules.code import CodeTask
from tabwright.modules.debug import DebugQuery
from tabwright.modules.plan import PlanQuery
from tabwright.modules.program import Program

TASK = CodeTask("sql", {"tables": "t(price)", "question": "What is the highest price?"}, "number")


def planned(plan):
    with scripted(plan=plan):
        return PlanQuery()("t(price)", "What is the highest price?", ["price"], ModelProfile())


def test_the_predictors_have_the_names_that_saved_programs_know():
    names = [name for name, _ in AnswerQuestion().deepcopy().named_predictors()]
    assert names == ["question.restate", "planner.plan", "code", "debug"]


def test_a_saved_prompt_reaches_the_code_module_of_a_copy():
    module, program = AnswerQuestion().deepcopy(), Program.of(AnswerQuestion())
    program.predictors["code"].instructions = "Be brief."
    program.apply(module, None)
    with scripted(code="```sql\nSELECT max(price) FROM t\n```") as questions:
        assert module.coder(TASK).code == "SELECT max(price) FROM t"
    assert questions[0].system.startswith("Be brief.")


def test_the_debug_module_is_shown_each_failure():
    with scripted(corrected_code="SELECT max(price) FROM t") as questions:
        assert DebugQuery()(TASK, [("SELECT 1", "it reads no table")]).code == "SELECT max(price) FROM t"
    assert "Failures:\n- SELECT 1\n  Failed: it reads no table" in questions[0].prompt


def test_a_plan_with_an_unknown_type_is_still_used():
    plan = planned({"lacking": False, "columns": ["price"], "type": "amount", "steps": None})
    assert plan.toDict() == {"type": None, "columns": ["price"], "lacking": "", "steps": ""}


def test_a_reply_that_is_no_plan_is_refused():
    with pytest.raises(MalformedReplyError, match="no plan"):
        planned({"steps": ["Take the largest."]})
