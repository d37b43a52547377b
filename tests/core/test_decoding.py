import gzip

import pytest

from tabwright.core.decoding import decoded
from tabwright.core.errors import DocumentError
from tabwright.readers.tabular import csv_rows


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("Café", "Price £40", "12,50 €", "Zoë signed.", "It’s 20°C", "Straße 5")),
        ("Celkem k úhradě: 120 Kč", "cp1250"),
        ("Příliš žluťoučký kůň", "cp1250"),
        ("Şirket adı: Çağrı Yılmaz", "cp1254"),
        ("合同金额为五万元", "gb2312"),
        ("請求書の合計金額です", "shift_jis"),
        ("id,name\n1,山田\n2,鈴木", "shift_jis"),
        ("Счёт оплачен", "cp1251"),
        ("Το τιμολόγιο πληρώθηκε", "cp1253"),
        ('<meta charset="iso-8859-15">5 €', "iso8859-15"),
        ('<meta charset="iso-8859-1">5 €', "cp1252"),
        ('<meta charset="iso-8859-7">Άλφα', "iso8859-7"),
        ('<meta charset="iso-8859-9">ğ', "iso8859-9"),
        ('<meta charset="shift_jis">円', "shift_jis"),
        ('<meta charset="gb2312">合同金额', "gb2312"),
        ("A log in \x1b[31mred\x1b[0m", "ascii"),
    ],
)
def test_a_short_text_is_read_in_its_encoding(text, encoding):
    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_a_long_text_is_read_in_its_encoding(encoding):
    for text in ("plain line\n" * 40_000 + "Grüße aus Köln", "a" + "été " * 100_000):
        assert decoded(text.encode(encoding)) == text


def test_a_given_encoding_is_used_for_all_but_unicode(tmp_path):
    text = "Grüße"
    assert [decoded(text.encode(saved), "cp850") for saved in ("cp850", "utf-8", "utf-16")] == [text] * 3
    (tmp_path / "a.csv").write_bytes(f"id;text\n1;{text}".encode("cp850"))
    assert [row.text for row in csv_rows(tmp_path / "a.csv", "text", "id", "cp850")] == [text]


@pytest.mark.parametrize("encoding", [None, "cp1252"])
@pytest.mark.parametrize("data", [gzip.compress(b"words", mtime=0), b"%PDF-1.4\n1 0 obj", bytes(range(256))])
def test_what_is_no_text_is_refused(data, encoding):
    with pytest.raises(DocumentError, match="not text"):
        decoded(data, encoding)
