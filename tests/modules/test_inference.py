"""A schema from an open request and a sample."""

import pytest
from support import NUMBER, TEXT, Raw, record, scripted, thing

from tabwright import TabwrightError
from tabwright.core.json_schema import parse_schema
from tabwright.core.profile import ModelProfile
from tabwright.modules.schema import InferSchema

FLAT = thing("flat", title="Elm Court", rent="£900")


def inferred(*notes, templates=(), asked=None):
    """Each note is the things of one sample, whose text is their values."""
    texts = {
        f"Sample {at}: " + ", ".join(value for own in things for _, value in own["facts"]): things
        for at, things in enumerate(notes)
    }
    with scripted(things=lambda question: texts[question.text]) as questions:
        schema = InferSchema()("about flats", list(texts), templates).schema
    if asked is not None:
        asked += questions
    return schema


def kinds(table):
    return {column.name: column.kind for column in table.columns}


def test_what_repeats_in_a_document_is_a_table_and_the_rest_is_its_own():
    rooms = [thing("room", use="kitchen", area="12"), thing("room", use="study", area="9.5", oak="floor")]
    root = parse_schema(inferred([FLAT, thing("agent", name="Ida Moe"), *rooms], [FLAT, rooms[0]])).root
    assert kinds(root) == {"title": "text", "rent": "money", "agent_name": "text"}
    assert [(table.name, kinds(table)) for table in root.children] == [("room", {"use": "text", "area": "number"})]


def test_things_that_share_no_attribute_or_seldom_repeat_are_no_rows():
    parts = [thing("feature", heating="gas"), thing("feature", view="park")]
    root = parse_schema(inferred(parts, parts, [FLAT], [FLAT, FLAT])).root
    assert (list(kinds(root)), root.children) == (["heating", "view", "title", "rent"], ())


@pytest.mark.parametrize(
    ("noted", "kind"),
    [
        (["3", "twelve", "1/2"], "number"),
        (["£900", "950"], "money"),
        (["3 May 2027", "13-Oct-93"], "date"),
        (["3 May 2027", "soon"], "text"),
        (["2:30"], "text"),
        (["2 cups"], "text"),
        (["0421", "5512"], "text"),
    ],
)
def test_a_column_has_the_type_that_all_its_values_have(noted, kind):
    assert kinds(parse_schema(inferred(*([thing("flat", value=own)] for own in noted))).root) == {"value": kind}


@pytest.mark.parametrize("name", ["elm court", "Elm_Court", "elmCourt"])
def test_a_value_is_no_column(name):
    assert list(inferred([thing("flat", **{name: "Elm Court"}, rent="£900")])["properties"]) == ["rent"]


def test_two_spellings_of_an_attribute_are_one_column():
    rooms = [thing("room", area="12")] * 2 + [thing("room", room_area="9")] * 2
    root = parse_schema(inferred([thing("flat", view="park"), *rooms], [thing("flat", views="sea")])).root
    assert (list(kinds(root)), list(kinds(root.children[0]))) == (["view"], ["area"])


def test_a_fact_that_the_sample_lacks_is_no_column():
    with scripted(things=[thing("flat", title="Elm Court", garden="unknown")]):
        assert list(InferSchema()("about flats", ["Elm Court is free."]).schema["properties"]) == ["title"]


def test_later_samples_are_given_the_attributes_of_earlier_ones():
    inferred([FLAT], [thing("flat", floor="2")], asked=(asked := []))
    assert ["Known attributes: title, rent" in question.prompt for question in asked] == [False, True]


def test_a_template_is_taken_only_if_the_model_uses_its_columns():
    other, same = record(title=TEXT, goals=NUMBER), record(title=TEXT, rent=NUMBER | {"x-unit": "GBP"})
    assert list(inferred([FLAT], templates=[other])["properties"]) == ["title", "rent"]
    assert inferred([FLAT], templates=[other, same]) == same


def test_the_sample_is_the_openings_of_as_many_documents_as_fit_a_passage():
    texts = [f"Elm Court {number} is free. " + "It has a fine view. " * 500 for number in range(12)]
    with scripted(ModelProfile(passage_size=4000), things=[FLAT]) as asked:
        InferSchema()("about flats", texts)
    assert len(asked) == 5 and sum(len(question.text) for question in asked) <= 4000


@pytest.mark.parametrize("reply", [Raw("no"), ["flat"], [{"kind": "flat"}], [{"kind": "flat", "facts": [["a"]]}], []])
def test_a_failed_inference_says_what_to_do(reply):
    with scripted(things=reply), pytest.raises(TabwrightError, match="--schema"):
        InferSchema()("anything", ["text"])
