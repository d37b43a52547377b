"""Each metric against an example worked by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INTEGER, NUMBER, TEXT, record, table

from tabwright.core.json_schema import parse_schema
from tabwright.datasets import metrics
from tabwright.datasets.cells import laid_out, single_row_tables
from tabwright.datasets.summary import estimate, paired, scored, summarized

SHIPS = record(ships=table("name", name=TEXT, crew=INTEGER, port=TEXT))
LABEL = {"ships": [{"name": "Aurora", "crew": 9, "port": "Leith"}, {"name": "Finch", "crew": 4, "port": "Hull"}]}
GUESS = {"ships": [{"name": "FINCH", "crew": "4.0", "port": "Leith"}, {"name": "Aurora", "crew": 9}]}


def score(label, guess, source=SHIPS, guessed_source=None):
    schema = parse_schema(source)
    sides = laid_out(schema, label, parse_schema(guessed_source or source), guess, single_row_tables(schema, [label]))
    return scored(*sides, {"exact": metrics.exact, "chrf": metrics.chrf})


def test_exact_cells_are_matched_by_key():
    # Two of the three predicted cells are right, of four labelled; the key is a header and not a cell.
    expected = {"precision": 2 / 3, "recall": 1 / 2, "f1": 4 / 7, "row_header_f1": 1, "column_header_f1": 1}
    assert score(LABEL, GUESS).cells["exact"]["ships"] == pytest.approx(expected)


def test_fields_count_a_wrong_value_once():
    # Two true positives, one false positive (Finch's port) and one false negative (Aurora's port).
    expected = {"accuracy": 1 / 2, "precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3}
    assert metrics.field_scores(score(LABEL, GUESS).fields) == pytest.approx(expected)


def test_in_a_table_of_one_row_the_key_is_a_cell():
    assert score({"ships": [{"name": "Aurora", "crew": 9}]}, {"ships": [{"name": "Dawn", "crew": 9}]}).f1 == 0.5


def test_chrf_multiplies_over_a_cells_parts():
    # "ab" for "abc": the precision of 1- and 2-grams is 1, and their recall 2/3 and 1/2. Recall weighs four times.
    recall = (2 / 3 + 1 / 2) / 2
    part = 5 * recall / (4 + recall)
    assert metrics.chrf("ab", "abc") == pytest.approx(part)
    assert metrics.best_matches([("ab", "x", "ab")], [("abc", "x", "abc"), ("z", "z", "z")], metrics.chrf) == (
        [pytest.approx(part**2)],
        [pytest.approx(part**2), 0],
    )


@pytest.mark.parametrize(
    ("label", "guess", "same"),
    [
        ("Blue spice", "BLUE-SPICE.", True),
        (1250, "1,250.00", True),
        (1.5, 15, False),
        (-5, 5, False),
        ("00417", "417", False),
        ("北京", "上海", False),
        ("+", "-", False),
        ("ACME, Inc.", "Acme Inc", True),
        ("555-1234", "555 1234", True),
        ("555-1234", "5551234", True),
        ("Mon - Fri", "Mon-Fri", True),
        ("self- service", "Self-service", True),
        ("12.03.2026", "12/03/2026", True),
        ("#4711", "4711", True),
        ("1,250.5 kg", "1250,5kg", True),
        ("A\N{MINUS SIGN}", "a-", True),
        ("50 %", "50%", True),
        ("A+", "A-", False),
        ("A-", "A", False),
        ("A*", "A", False),
        ("AA- (stable)", "AA (stable)", False),
        ("C++", "C#", False),
        ("C#", "C", False),
        ("-5 °C", "5 °C", False),
        ("-$5", "$5", False),
        ("<5", ">5", False),
        ("$5", "€5", False),
        ("5%", "5", False),
        ("1.5 kg", "15 kg", False),
        ("1,5 kg", "15 kg", False),
        (".5 mg", "5 mg", False),
        ("1/2 inch", "12 inch", False),
    ],
)
def test_what_exact_ignores(label, guess, same):
    assert score({"a": label}, {"a": guess}, record(a=TEXT)).f1 == same


def test_rows_without_a_key_are_paired_by_their_cells():
    source = record(lines=table(item=TEXT, price=NUMBER), tags={"type": "array", "items": TEXT})
    label = {"lines": [{"item": "a", "price": 1}, {"item": "b", "price": 2}], "tags": ["x", "y"]}
    guess = {"lines": [{"item": "b", "price": 2}, {"item": "a", "price": 2}], "tags": ["y"]}
    found = score(label, guess, source).cells["exact"]
    assert (found["lines"]["f1"], found["tags"]["f1"]) == pytest.approx((3 / 4, 2 / 3))


def test_an_inferred_table_is_scored_as_the_one_it_resembles():
    inferred = record(boats=table("boat", boat=TEXT, Crew=INTEGER))
    guess = {"boats": [{"boat": "Aurora", "Crew": 9}]}
    assert score(LABEL, guess, guessed_source=inferred).cells["exact"]["ships"]["recall"] == 1 / 4


def test_a_table_skips_documents_without_labels_but_the_headline_does_not():
    summary = summarized([score(LABEL, LABEL), score(LABEL, None), score({"ships": []}, GUESS)])
    assert summary["tables"]["ships"]["exact"]["f1"]["mean"] == 1 / 2
    assert summary["cells"]["exact"]["f1"]["mean"] == pytest.approx(1 / 3)


def test_the_interval_of_a_fair_coin():
    # The standard error of 100 tosses is 0.05, and 95% lie within 1.96 of them.
    assert estimate([0, 1] * 50) == pytest.approx(
        {"mean": 0.5, "deviation": 0.5, "low": 0.402, "high": 0.598}, abs=0.01
    )


def test_runs_are_compared_on_the_documents_that_both_have():
    found = paired({"a": 1, "b": 0.5, "c": 0}, {"a": 0.5, "b": 0.5, "d": 1})
    assert (found["examples"], found["difference"]["mean"], found["better"], found["worse"]) == (2, 0.25, 1, 0)


@given(st.lists(st.fixed_dictionaries({"item": st.sampled_from("abc"), "count": st.integers(0, 2)})), st.randoms())
def test_a_label_scores_one_in_any_order(lines, chance):
    source = record(lines=table(item=TEXT, count=INTEGER))
    assert score({"lines": lines}, {"lines": chance.sample(lines, len(lines))}, source).f1 == 1


@pytest.mark.real_model
def test_bertscore_agrees_with_its_authors_package():
    import bert_score

    from tabwright.datasets.bertscore import BertScore

    pairs = [("Blue Spice", "Blue spice"), ("close to the river", "Riverside"), ("21", "12"), ("price", "Price range")]
    baseline = f"{bert_score.__path__[0]}/rescale_baseline/en/roberta-base.tsv"
    theirs = bert_score.BERTScorer(
        "FacebookAI/roberta-base", 10, lang="en", rescale_with_baseline=True, baseline_path=baseline
    )
    # The package asks for a space before the first word in a way that transformers 5 ignores.
    theirs._tokenizer = type(theirs._tokenizer).from_pretrained("FacebookAI/roberta-base", add_prefix_space=True)
    expected = theirs.score(*map(list, zip(*pairs, strict=True)))[2].clamp(0, 1).tolist()
    ours = BertScore("FacebookAI/roberta-base")
    assert [ours(*pair) for pair in pairs] == pytest.approx(expected, abs=1e-4)
    assert sum(0 < score < 1 for score in expected) >= 2
