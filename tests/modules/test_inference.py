"""A schema from an open request and a sample."""

import pytest
from support import NUMBER, TEXT, Raw, record, scripted

from tabwright import TabwrightError
from tabwright.core.json_schema import parse_schema
from tabwright.core.profile import ModelProfile
from tabwright.modules.schema import InferSchema

NAME = {"name": "name", "example": "Elm Court", "type": "text", "description": "What the flat is called"}
RENT = {"name": "rent", "example": "£900", "type": "money"}


def inferred(columns, templates=(), **table):
    with scripted(tables=[{"name": "flat", "rows": ["Elm Court"], "columns": columns} | table]):
        return InferSchema()("about flats", ["Elm Court is let for £900."], templates).schema


def kinds(table):
    return {column.name: column.kind for column in table.columns}


def test_many_rows_are_a_table_with_its_key_and_one_row_is_the_documents_own():
    [flats] = parse_schema(
        inferred([NAME, RENT], rows=["Elm Court", "Ash House"], key=["name", "absent"])
    ).root.children
    assert (flats.name, flats.key, kinds(flats)) == ("flat", ("name",), {"name": "text", "rent": "money"})
    root = parse_schema(inferred([NAME, RENT])).root
    assert (root.children, kinds(root), root.column("name").description) == ((), kinds(flats), NAME["description"])


@pytest.mark.parametrize("name", ["elm court", "Elm_Court", "elmCourt"])
def test_a_value_is_no_column(name):
    assert list(inferred([NAME | {"name": name}, RENT])["properties"]) == ["rent"]


def test_a_template_is_taken_only_if_the_model_designs_its_columns():
    other, same = record(name=TEXT, goals=NUMBER), record(name=TEXT, rent=NUMBER | {"x-unit": "GBP"})
    assert list(inferred([NAME, RENT], [other])["properties"]) == ["name", "rent"]
    assert inferred([NAME, RENT], [other, same]) == same


def test_the_sample_is_the_openings_of_several_documents_and_fits_a_passage():
    texts = [f"Flat{number} is free. " + "It has a fine view. " * 500 for number in range(20)]
    with scripted(ModelProfile(passage_size=4000), tables=[{"name": "flat", "columns": [NAME]}]) as asked:
        InferSchema()("about flats", texts)
    assert "Flat0 " in asked[0].prompt and "Flat2 " in asked[0].prompt and len(asked[0].prompt) < 4000


@pytest.mark.parametrize("reply", [Raw("no"), ["flat"], [{"name": "flat"}], [{"name": "flat", "columns": []}], []])
def test_a_failed_inference_says_what_to_do(reply):
    with scripted(tables=reply), pytest.raises(TabwrightError, match="--schema"):
        InferSchema()("anything", ["text"])
