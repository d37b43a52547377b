"""`export --to`, against a PostgreSQL server on loopback, SQLite, and Parquet files."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest
import sqlalchemy
from stored import SCHEMA, SOURCE, invoice, store
from support import NUMBER, TEXT, record, table

import tabwright
from tabwright.core.json_schema import parse_schema
from tabwright.store import adopting, database, writer
from tabwright.store.exports.outgoing import Snapshot

TRICKY = "O'Neil%(x)s:;--"
MONEY = NUMBER | {"format": "money"}
in_sql = pytest.mark.parametrize("url", ["postgres", "sqlite:///copy.db"], indirect=True)
in_files = pytest.mark.parametrize("url", ["copy"], indirect=True)


@pytest.fixture(scope="module")
def postgres():
    if not (
        found := shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)
    ):
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # It does not run as root.
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        free.close()
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            subprocess.run([Path(found).with_name(name), "-D", folder, *arguments], check=True, user=user, cwd="/")

        run("initdb", "--no-sync", "--username", "tester", "--auth", "trust", "--encoding", "UTF8")
        run("pg_ctl", "--log", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "--wait", "start")
        try:
            yield f"postgresql://tester@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "--mode", "immediate", "stop")


@pytest.fixture(params=["postgres", "sqlite:///copy.db", "copy"])
def url(request):
    store(invoice("a", TRICKY, "119.00"), invoice("b", "Birch", "150.50"))
    if request.param != "postgres":
        return request.param
    executed(own := request.getfixturevalue("postgres"), "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return own


def executed(url, statement):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        found = connection.exec_driver_sql(statement)
        return list(map(tuple, found)) if found.returns_rows else None


def copied(url):
    sql = "SELECT vendor, total, count(*) FROM {0} JOIN {1} USING (_document) GROUP BY 1, 2 ORDER BY min(_document)"
    if "://" in url:
        return executed(url, sql.format("record", "lines"))
    return duckdb.sql(sql.format("'copy/record/*.parquet'", "'copy/lines/*.parquet'")).fetchall()


def counts(url, **options):
    found = tabwright.export(to=url, **options)
    return found["written"], found["removed"], found["unchanged"]


def test_the_copy_follows_by_document_and_a_kill_leaves_no_double_row(url, monkeypatch):
    assert (counts(url), counts(url)) == ((2, 0, 0), (0, 0, 2))
    assert copied(url) == [(TRICKY, 119, 1), ("Birch", Decimal("150.5"), 1)]
    store(invoice("b", "Beech", "151.00"), invoice("c", "Cedar", "170.00"))
    with database.writing(Path("tabwright.duckdb")) as connection:
        writer.delete_documents(connection, SCHEMA, ["a"])
    rows = Snapshot.rows

    def interrupted(snapshot, table, ids):
        if table == "lines" and ids:
            raise KeyboardInterrupt
        return rows(snapshot, table, ids)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Snapshot, "rows", interrupted)
        counts(url)
    assert counts(url) == (2, 1, 0)
    assert copied(url) == [("Beech", 151, 1), ("Cedar", 170, 1)]
    counts(url, evidence=True)
    assert copied(url) == [("Beech", 151, 1), ("Cedar", 170, 1)]


def test_another_databases_copy_and_a_foreign_table_are_left_alone(url):
    if "://" in url:
        executed(url, "CREATE TABLE lines (mine TEXT)")
    else:
        Path("copy/lines").mkdir(parents=True)
    with pytest.raises(tabwright.UsageError, match="is no earlier export"):
        counts(url)
    counts(url, overwrite=True)
    store(invoice("z", "Zeta", "1.00"), db="other.duckdb")
    with pytest.raises(tabwright.UsageError, match="copy of another database"):
        counts(url, db="other.duckdb")
    assert len(copied(url)) == 2


def test_an_unreachable_server_is_one_sentence_without_the_password():
    store(invoice("a", "Acme", "1.00"))
    with socket.socket() as closed, pytest.raises(tabwright.TabwrightError, match="cannot be used") as refusal:
        closed.bind(("127.0.0.1", 0))
        tabwright.export(to=f"postgresql://me:secret@127.0.0.1:{closed.getsockname()[1]}/tables")
    assert "secret" not in str(refusal.value) and "\n" not in str(refusal.value)


def change_schema(**fields):
    """Give the database a schema with these fields changed. A field that is None goes."""
    changed = {name: field for name, field in (SOURCE["properties"] | fields).items() if field}
    with database.writing(path := Path("tabwright.duckdb")) as connection:
        adopting.adopt_schema(connection, parse_schema(record(**changed)), None, path)


def edit(statement):
    with database.writing(Path("tabwright.duckdb")) as connection:
        connection.execute(statement)


def add_notes(url, to="record", about="vendor"):
    executed(url, f"ALTER TABLE {to} ADD COLUMN note TEXT")
    executed(url, f"UPDATE {to} SET note = 'about ' || {about}")


def indexes(url):
    listing = "name FROM sqlite_master WHERE type = 'index'" if "sqlite" in url else "indexname FROM pg_indexes"
    return [name for (name,) in executed(url, f"SELECT {listing}")]


@in_sql
@pytest.mark.parametrize("fields", [{}, {"city": TEXT}, {"total": None}, {"total": TEXT}], ids=str)
def test_a_users_column_index_and_view_outlast_a_changed_document_and_schema(url, fields):
    counts(url)
    add_notes(url)
    executed(url, "CREATE INDEX by_vendor ON record (vendor)")
    executed(url, "CREATE VIEW noted AS SELECT _document, vendor, note FROM record")
    store(invoice("b", "Beech", "151.00"))
    change_schema(**fields)
    counts(url)
    assert executed(url, "SELECT * FROM noted WHERE _document = 'b'") == [("b", "Beech", "about Birch")]
    assert "by_vendor" in indexes(url)
    assert counts(url) == (0, 0, 2)


@in_sql
def test_a_retyped_column_keeps_its_index_and_gets_values_of_the_new_type(url):
    counts(url)
    executed(url, "CREATE INDEX by_total ON record (total)")
    change_schema(total=TEXT)
    edit("UPDATE record SET total = '007'")
    counts(url)
    assert executed(url, "SELECT total FROM record") == [("007",), ("007",)]
    assert "by_total" in indexes(url)


@in_sql
def test_what_the_user_added_follows_a_renamed_table_and_column(url):
    counts(url)
    add_notes(url, "lines", "item")
    executed(url, "CREATE VIEW sums AS SELECT sum(total) FROM record")
    renamed = table(item=TEXT) | {"x-renamed-from": "lines"}
    change_schema(total=None, gross=MONEY | {"x-renamed-from": "total"}, lines=None, goods=renamed)
    counts(url)
    assert executed(url, "SELECT item, note FROM goods") == [("Rope", "about Rope")] * 2
    assert executed(url, "SELECT * FROM sums") == [(269.5,)]


@in_sql
def test_a_users_value_stays_with_a_row_that_moves(url):
    edit("INSERT INTO lines VALUES ('Tar', 'a', 1, 0)")
    counts(url)
    add_notes(url, "lines", "item")
    executed(url, "CREATE UNIQUE INDEX by_place ON lines (_document, _row)")
    edit("UPDATE lines SET _row = 2 - _row WHERE _document = 'a'; INSERT INTO lines VALUES ('Oar', 'a', 0, 0)")
    assert counts(url) == (1, 0, 1)
    found = executed(url, "SELECT item, note FROM lines WHERE _document = 'a' ORDER BY _row")
    assert found == [("Oar", None), ("Tar", "about Tar"), ("Rope", "about Rope")]


@in_sql
@pytest.mark.parametrize(
    ("theirs", "fields", "named"),
    [
        ("ALTER TABLE record ADD COLUMN city TEXT", {"city": TEXT}, "column city"),
        ("CREATE INDEX mine ON record (vendor, total)", {"total": None}, "index mine"),
        ("CREATE VIEW mine AS SELECT total FROM record", {"total": None}, "view mine"),
        ("ALTER TABLE lines ADD COLUMN mine TEXT", {"lines": None}, "column mine"),
        ("CREATE INDEX mine ON lines (item)", {"lines": None}, "index mine"),
        ("CREATE VIEW mine AS SELECT * FROM lines", {"lines": None}, "view mine"),
    ],
)
def test_a_change_that_would_cost_the_user_something_is_refused(url, theirs, fields, named):
    counts(url)
    executed(url, theirs)
    change_schema(**fields)
    with pytest.raises(tabwright.UsageError, match=f"your {named} in"):
        counts(url, overwrite=True)
    assert copied(url) == [(TRICKY, 119, 1), ("Birch", Decimal("150.5"), 1)]


@in_sql
def test_a_users_table_in_the_place_of_ours_is_neither_remade_nor_dropped(url):
    counts(url)
    executed(url, "ALTER TABLE lines RENAME TO earlier")
    executed(url, "CREATE TABLE lines AS SELECT 'mine' AS item")
    change_schema(lines=table(item=TEXT, price=NUMBER))
    with pytest.raises(tabwright.UsageError, match="is no earlier export"):
        counts(url)
    change_schema(lines=None)
    counts(url)
    assert executed(url, "SELECT * FROM lines") == [("mine",)]


@in_sql
def test_a_table_that_is_no_longer_exported_goes(url):
    edit("UPDATE _cells SET more_spans = [[1, 2]]")
    counts(url, evidence=True)
    assert executed(url, "SELECT DISTINCT more_spans FROM _cells") == [("[[1,2]]",)]
    assert counts(url, evidence=True) == (0, 0, 2)
    counts(url)
    with pytest.raises(sqlalchemy.exc.DBAPIError, match="_cells"):
        executed(url, "SELECT * FROM _cells")


@in_sql
@pytest.mark.parametrize(
    ("damage", "written"),
    [
        ("DELETE FROM record WHERE _document = 'b'", 1),
        ("UPDATE record SET total = 1 WHERE _document = 'b'", 1),
        ("INSERT INTO lines SELECT * FROM lines", 2),
        ("ALTER TABLE record DROP COLUMN total", 2),
        ("ALTER TABLE lines RENAME TO earlier", 2),
    ],
)
def test_a_damaged_table_is_mended(url, damage, written):
    counts(url)
    executed(url, damage)
    assert counts(url) == (written, 0, 2 - written)
    assert copied(url) == [(TRICKY, 119, 1), ("Birch", Decimal("150.5"), 1)]


def rewrite_files(changed):
    for file in Path("copy/record").iterdir():
        pyarrow.parquet.write_table(changed(pyarrow.parquet.read_table(file)), file)


@in_files
@pytest.mark.parametrize(
    "damage",
    [
        lambda: shutil.rmtree("copy/record"),
        lambda: [file.write_bytes(b"PAR1") for file in Path("copy/record").iterdir()],
        lambda: rewrite_files(lambda rows: rows.slice(0, 0)),
        lambda: rewrite_files(lambda rows: pyarrow.concat_tables([rows, rows])),
    ],
    ids=["deleted", "cut", "emptied", "doubled"],
)
def test_damaged_files_are_written_again(url, damage):
    counts(url)
    damage()
    assert counts(url) == (2, 0, 0)
    assert copied(url) == [(TRICKY, 119, 1), ("Birch", Decimal("150.5"), 1)]


@in_files
def test_files_with_a_column_of_the_users_are_replaced_only_on_request(url):
    counts(url)
    rewrite_files(lambda rows: rows.append_column("note", rows["vendor"]))
    with pytest.raises(tabwright.UsageError, match="has the column 'note'"):
        counts(url)
    assert counts(url, overwrite=True) == (2, 0, 0)


@in_files
def test_every_file_gets_a_new_column_and_only_our_files_go_with_a_table(url):
    counts(url)
    Path("copy/lines/part-0000-mine.parquet").write_text("mine")
    change_schema(lines=None, city=TEXT)
    counts(url)
    assert all("city" in pyarrow.parquet.read_schema(file).names for file in Path("copy/record").iterdir())
    assert os.listdir("copy/lines") == ["part-0000-mine.parquet"]


def test_a_copy_with_the_state_that_the_first_release_kept_goes_on(url):
    counts(url)
    if "://" in url:
        columns = "vendor: string\ntotal: decimal128(24, 6)\n_document: string\n_row: int32"
        executed(url, f"UPDATE _tabwright_tables SET columns = '{columns}' WHERE name = 'record'")
        add_notes(url)
    else:
        manifest = json.loads(Path("copy/_tabwright.json").read_text())
        kept = {key: manifest[key] for key in ("origin", "folders", "documents")}
        Path("copy/_tabwright.json").write_text(json.dumps(kept))
    assert counts(url) == (0, 0, 2)
    store(invoice("b", "Beech", "151.00"))
    assert counts(url) == (1, 0, 1)
    assert copied(url) == [(TRICKY, 119, 1), ("Beech", 151, 1)]


@in_sql
def test_columns_of_any_name_and_kind_are_copied_once(url):
    kinds = {"date": "2027-03-14", "date-time": "2027-03-14 09:30:00"}
    dates = {f"{kind} 5%(x)s: {{}}": {"type": "string", "format": kind} for kind in kinds}
    change_schema(xmin=NUMBER, xmin_2=TEXT, ctid={"type": "boolean"}, price=MONEY, **dates)
    edit("UPDATE record SET xmin = 0.1, ctid = true, price = 123456789012345678.25")
    for name, value in zip(dates, kinds.values(), strict=True):
        edit(f"""UPDATE record SET "{name}" = '{value}'""")
    counts(url)
    assert counts(url) == (0, 0, 2)
    assert executed(url, f"SELECT {'xmin' if 'sqlite' in url else 'xmin_3'} FROM record") == [(0.1,), (0.1,)]


@in_sql
def test_a_url_may_name_its_driver(url):
    counts(url.replace("postgresql:", "postgresql+psycopg:").replace("sqlite:", "sqlite+pysqlite:"))
    assert len(copied(url)) == 2


@in_files
@pytest.mark.parametrize("name", ["tables.sqlite", "new/tables.db"])
def test_a_file_with_sqlites_ending_is_a_sqlite_copy(url, name):
    counts(name)
    assert len(copied(f"sqlite:///{name}")) == 2


@in_files
def test_a_folder_with_sqlites_ending_stays_a_parquet_copy(url):
    counts(url)
    Path(url).rename("tables.sqlite")
    assert counts("tables.sqlite") == (0, 0, 2)


@in_files
@pytest.mark.parametrize("name", ["tables.duckdb", "tables.xlsx", "memory://bucket/tables.sqlite"])
def test_the_name_of_another_kind_of_file_makes_no_folder(url, name):
    with pytest.raises(tabwright.UsageError, match="names a file"):
        counts(name)
