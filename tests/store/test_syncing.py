"""`export --to`, against a PostgreSQL server on loopback, SQLite, and Parquet files."""

import os
import shutil
import socket
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
import sqlalchemy
from stored import SCHEMA, invoice, store

import tabwright
from tabwright.store import database, syncing, writer

TRICKY = "O'Neil%(x)s:;--"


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
    rows = syncing.Snapshot.rows

    def interrupted(snapshot, table, ids):
        if table == "lines" and ids:
            raise KeyboardInterrupt
        return rows(snapshot, table, ids)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(syncing.Snapshot, "rows", interrupted)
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
