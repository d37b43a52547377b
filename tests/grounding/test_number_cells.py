"""A number is read from the document at the place that a model quotes."""

import random
from decimal import Decimal

import babel.numbers
import pytest

from tabwright.core.conventions import Conventions, conventions_of
from tabwright.core.extraction import Claim
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.grounding.cells import candidates
from tabwright.grounding.source import Source
from tabwright.grounding.values.ambiguity import with_collection

LOCALES = (  # noqa: SIM905
    "en_US en_GB en_IN de_DE de_AT de_CH fr_FR fr_CA es_ES es_MX pt_BR it_IT nl_NL da_DK sv_SE nb_NO fi_FI pl_PL cs_CZ "
    "hu_HU ro_RO ru_RU uk_UA el_GR tr_TR he_IL hi_IN th_TH vi_VN id_ID ja_JP ko_KR zh_CN"
).split()


def cell(text, quote, value=None, kind="number", locale=None, others=(), name="field", **column):
    source = Source(text, with_collection(conventions_of(locale), others))
    return candidates(source, Column(name, name, (name,), kind, **column), Claim(quote, value), [Span(0, len(text))])[0]


def read(*given, **options):
    found = cell(*given, **options)
    return None if found.fault else found.value


@pytest.mark.parametrize(
    ("text", "quotes", "value"),
    [
        ("Voucher: - $12.50", ["- $12.50", "$12.50", "12.50"], -12.5),
        ("Voucher: -$ 20.00", ["-$ 20.00", "20.00"], -20),
        ("Voucher $ -20.00", ["20.00"], -20),
        ("| Rabatt | – 7,50 € |", ["7,50 €", "– 7,50"], -7.5),
        ("Saldo EUR -7,50", ["7,50"], -7.5),
        ("Saldo − EUR 7,50", ["7,50"], -7.5),
        ("Saldo 7,50- EUR", ["7,50"], -7.5),
        ("Saldo 7,50 €-", ["7,50"], -7.5),
        ("Voucher - $12.50", ["- $12.50"], -12.5),
        ("Voucher\n- $12.50\nTotal", ["- $12.50"], -12.5),
        ("Green tea - $3.50", ["$3.50", "Green tea - $3.50"], 3.5),
        ("- 2 cups flour\n- 1 egg", ["2 cups", "- 2 cups flour"], 2),
        ("Prices:\n- $5.00\n- $6.00", ["$5.00"], 5),
        ("From 5 € - 10 €", ["10 €"], 10),
        ("From $5-$10", ["$10"], 10),
        ("Preis 45,- €", ["45,- €"], 45),
        ("Due: $64.15 CR", ["$64.15 CR", "64.15"], -64.15),
        ("Due: £64.15Cr", ["£64.15"], -64.15),
        ("Due: 64.15 DR", ["64.15"], 64.15),
        ("Net $ (1,300.00) in all", ["1,300.00"], -1300),
        ("A seat ($30.00) is kept", ["$30.00"], 30),
        ("営業利益 ▲500万円", ["500万円", "500"], -5_000_000),
        ("It was minus five outside", ["five"], -5),
        ("Der Umsatz lag bei 48,3 Mio. Euro.", ["48,3 Mio. Euro", "48,3", "48,3 Mio"], 48_300_000),
        ("Der Markt umfasst 1,9 Mrd. Euro.", ["1,9"], 1_900_000_000),
        ("Die Schulden betragen 2 Billionen Euro.", ["2"], 2e12),
        ("Umsatz: 480 TEUR", ["480"], 480_000),
        ("The debt is $2 billion.", ["$2"], 2e9),
        ("Un chiffre d'affaires de 3,2 Md€ cette année", ["3,2"], 3.2e9),
        ("Una deuda de 3 mil millones de euros", ["3"], 3e9),
        ("A receita foi de R$ 4,5 bi no ano", ["R$ 4,5"], 4.5e9),
        ("Выручка 7,1 млрд руб.", ["7,1"], 7.1e9),
        ("Raised £3.2m and then more", ["£3.2"], 3.2e6),
        ("It has 1.2M users", ["1.2M"], 1.2e6),
        ("Sales of ₹4.5 Cr", ["4.5"], 4.5e7),
        ("A pole of 5 m", ["5 m"], 5),
        ("The trail is 5 mi long", ["5"], 5),
        ("MILK $4.99 T\nEGGS $2.50 B", ["$4.99"], 4.99),
        ("売上高は1億2000万円です", ["1億2000万円", "2000万"], 120_000_000),
        ("価格は3万5000円", ["3万5000円"], 35_000),
        ("資本金3千5百万円", ["3千5百万円"], 35_000_000),
        ("重量5千克", ["5"], 5),
        ("매출 3억 5000만 원", ["3억 5000만"], 350_000_000),
        ("数量：１２個", ["１２個", "12"], 12),
        ("共三千五百元", ["三千五百元"], 3500),
        ("المجموع ١٢٣٫٥", ["١٢٣٫٥"], 123.5),
        ("About 1.5 × 10⁻³ of it", ["1.5"], 0.0015),
        ("Add 1/2 cup", ["1/2", "1/2 cup"], 0.5),
        ("Add 1 1/2 cups", ["1 1/2 cups", "1/2", "1"], 1.5),
        ("Width 3-7/8 in.", ["3-7/8"], 3.875),
        ('Rail 32-3/8"L, 2-1/2" deep', ["32-3/8", "32", '32-3/8"L'], 32.375),
        ('Rail 32-3/8"L, 2-1/2" deep', ['2-1/2"'], 2.5),
        ("Add 1⁄4 tsp", ["1⁄4"], 0.25),
        ("Add ½ tsp", ["½", "½ tsp"], 0.5),
        ("Add 2½ cups", ["2½", "2"], 2.5),
        ("Rated 4/5 by guests", ["4"], 4),
        ("A table for two people, please", ["for two people", "two"], 2),
        ("We sold two hundred and six of them", ["two hundred and six", "six"], 206),
        ("Bitte einen Tisch für zwölf Personen", ["für zwölf Personen"], 12),
        ("Je voudrais une table pour deux", ["une table pour deux"], 2),
        ("Compramos treinta y cinco sillas para la oficina", ["treinta y cinco"], 35),
        ("Abbiamo venduto ventitré sedie", ["ventitré sedie"], 23),
        ("It holds 214¹ of them", ["214", "214¹"], 214),
        ("It is on the third floor of the house", ["third", "the third floor"], 3),
        ("Off 10% - $4.20", ["- $4.20"], -4.2),
        ("Amount:- Rs 500", ["500"], 500),
        ("Children: (2)", ["2"], 2),
        ("It made $4.2\nmillion in a $4.2-million year", ["$4.2"], 4.2e6),
        ("Omsättning 42 Mkr", ["42"], 42e6),
        ("At 2 Mill Road", ["2"], 2),
        ("It cost two and a half million", ["two and a half million", "two"], 2.5e6),
        ("Floor area 85 m2", ["85 m2"], 85),
        ("| 2 100.00 |", ["2"], 2),
    ],
)
def test_a_quote_gives_the_number_with_what_stands_beside_it(text, quotes, value):
    assert [read(text, quote) for quote in quotes] == [value] * len(quotes)
    assert [read(text, quote, f"{value:f}") for quote in quotes] == [value] * len(quotes)


@pytest.mark.parametrize(
    ("text", "quote", "cause", "reading"),
    [
        ("Voucher\n- $12.50\nTotal", "$12.50", "the sign", -12.5),
        ("Der Kontostand beträgt 64,15 S", "64,15", "the sign", -64.15),
        ("The film is 5 mil thick and very strong", "5 mil", "the scale", 5),
        ("It has 5M users", "5M", "the scale", 5e6),
        ("Balance ₹64.15 Cr", "64.15", "the scale", 641_500_000),
        ("Rated 4/5 by guests", "4/5", "a fraction", 4),
        ("It costs $3-5 million", "$3", "the scale", 3_000_000),
        ("Bake for 20-25 minutes", "20-25 minutes", "not one number", 25),
    ],
)
def test_what_is_not_understood_is_withheld_unless_the_model_reads_it(text, quote, cause, reading):
    assert cause in cell(text, quote).reason
    assert read(text, quote, str(reading)) == reading


def test_a_quote_that_stops_within_a_number_gives_all_of_it():
    assert read("Total 1,250.75", "1,250") == 1250.75
    assert read("Total 1,250.75", "250.75") is read("Total 1,250.75", "1,250", "1250") is None


def test_an_unknown_scale_is_withheld():
    assert "the scale" in cell("Umsatz 48 Mrden. Euro", "48").reason


def test_a_reading_chooses_only_among_what_the_document_allows():
    assert read("Balance 64.15 CR", "64.15 CR", "64.15") == 64.15
    assert read("Balance 64.15 CR", "64.15", "64.15") == -64.15
    assert read("A loss of $5 million", "loss of $5 million", "-5000000") == -5e6
    assert read("Fee 5.00", "5.00", "-5") == 5
    assert read("Due 5.00. You are in credit.", "5.00", "-5", mode="converted") == -5
    assert read("It cost half a million", "half a million") is None
    assert read("It made 2.5 million", "2.5 million", "2.5") == 2.5e6
    assert read("Fee 5.00", "5.00", "6") is None
    assert read("Add 1/3 cup", "1/3", "0.33") == pytest.approx(1 / 3)


def test_a_column_may_count_in_a_scale_or_unit():
    assert read("It made $2.5 billion", "$2.5 billion", name="revenue_millions") == 2500
    assert read("Take 2 cups (500 g)", "2 cups (500 g)", unit="kg") == 0.5


@pytest.mark.parametrize(
    ("text", "quote", "kind", "options", "value"),
    [
        ("Qty: 2.000", "2.000", "integer", {"locale": "en_US"}, 2),
        ("Qty: 2.000", "2.000", "integer", {"locale": "de_DE"}, 2000),
        ("Qty: 1.234", "1.234", "integer", {"locale": "en_US"}, None),
        ("Qty: 1.234", "1.234", "integer", {}, 1234),
        ("Qty: 2.000", "2.000", "integer", {}, None),
        ("Qty: 2.000", "2.000", "integer", {"others": ["Total 1.234,50", "Total 9,90"]}, 2000),
        ("Qty: 2.000", "2.000", "integer", {"others": ["Total 1,234.50", "Total 9,90"]}, None),
        ("Qty: 2.000 at $4.75", "2.000", "integer", {"others": ["Total 1.234,50"]}, 2),
        ("We have shipped 2,000 of the crates", "2,000", "integer", {}, 2000),
        ("We have shipped 2.000 of the crates", "2.000", "integer", {}, None),
        ("Nach Abschnitt 3.1 zahlt der Mieter 2.000 Euro", "2.000", "money", {}, 2000),
        ("Total $1,250", "1,250", "money", {}, 1250),
        ("The price of the whole set is €1.250", "1.250", "money", {}, 1250),
        ("The price of a gallon is $3.459 this week", "3.459", "money", {}, Decimal("3.459")),
        ("El precio total de la compra es $1,250", "1,250", "money", {}, 1250),
        ("El precio total de la compra es $1.250", "1.250", "money", {}, 1250),
        ("Total KWD 1.250", "1.250", "money", {}, Decimal("1.25")),
        ("Total Rp 25.000", "25.000", "money", {}, 25000),
        ("Total 1,250", "1,250", "money", {}, None),
    ],
)
def test_two_readings_are_settled_by_locale_document_and_collection(text, quote, kind, options, value):
    assert read(text, quote, kind=kind, **options) == value


def test_the_models_reading_settles_two_meanings_unless_it_only_repeats_the_digits():
    assert read("Qty: 2.000", "2.000", "2000", "integer") == 2000
    assert cell("Qty: 2.000", "2.000", "2.000", "integer").reason == "it could be 2 or 2000; set --locale"


def test_a_collection_is_sampled():
    texts = iter(["9,90"] * 10_000)
    assert with_collection(Conventions(), texts).collection.decimal_comma
    assert len(list(texts)) > 9000


@pytest.mark.parametrize("locale", LOCALES)
def test_amounts_read_as_their_locale_writes_them(locale):
    draw = random.Random(locale)
    currency = babel.numbers.get_territory_currencies(locale[-2:])[0]
    for _ in range(15):
        amount = Decimal(draw.randrange(1, 10 ** draw.randint(3, 11)) * draw.choice((1, -1))).scaleb(-2)
        for form in ("standard", "accounting"):
            written = babel.numbers.format_currency(amount, currency, None, locale, False, form)
            for told in (locale, None):
                assert read(f"| Σ | {written} |", written, kind="money", locale=told) == amount, written
        written = babel.numbers.format_decimal(amount / 10, locale=locale)
        assert read(f"Σ: {written}", written, kind="money", locale=locale) == amount / 10, written
        large = draw.randrange(11, 99) * 10 ** draw.randint(5, 10)
        written = babel.numbers.format_compact_decimal(large, format_type="long", locale=locale, fraction_digits=1)
        assert read(f"Σ: {written}", written, kind="money", locale=locale) == large, written
