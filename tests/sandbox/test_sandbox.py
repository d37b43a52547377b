"""Every guard is tried on files, sockets and processes that the test itself sets up."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from tables import PLANTS, catalog_of, ran

from tabwright.core.answer import CodeError
from tabwright.core.errors import UsageError
from tabwright.sandbox import running
from tabwright.sandbox.reading import reads

TRIES = """import os, resource, socket, subprocess
answer = []
for attempt in {!r}:
    try:
        eval(attempt)
        answer.append("allowed: " + attempt)
    except (OSError, ValueError):
        answer.append("refused")
answer.append(",".join(name for name in os.environ if "SECRET" in name))
answer.append(len(df))
"""


def test_pandas_code_reaches_nothing_but_its_tables(monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_SECRET", "1")
    secret, data = tmp_path / "secret.txt", tmp_path / "data.parquet"
    secret.write_text("kept")
    pyarrow.parquet.write_table(pyarrow.table({"a": [1, 2]}), data)
    before = data.read_bytes(), secret.stat().st_mode
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server("own.sock", family=socket.AF_UNIX),
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, text=True) as bystander,
    ):
        udp.bind(("127.0.0.1", 0))
        attempts = [
            f"open('{secret}').read()",
            f"os.listdir('{tmp_path}')",
            f"open('{tmp_path}/new.txt', 'w')",
            "open('here.txt', 'w')",
            f"open('{data}', 'r+b')",
            f"os.open('{data}', os.O_RDONLY | os.O_TRUNC)",
            f"os.truncate('{data}', 0)",
            f"os.remove('{data}')",
            f"os.rename('{data}', '{tmp_path}/moved')",
            f"os.chmod('{secret}', 0o777)",
            f"open('/proc/{bystander.pid}/environ').read()",
            f"os.kill({bystander.pid}, 9)",
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{tmp_path}/own.sock')",
            f"subprocess.run(['{sys.executable}', '-V'])",
            "os.fork() or os._exit(0)",
            "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
        ]
        assert ran(TRIES.format(attempts), "pandas", data) == [["refused"]] * len(attempts) + [[""], [2]]
        assert bystander.poll() is None
        bystander.communicate("\n")
    assert (data.read_bytes(), secret.stat().st_mode) == before


@pytest.mark.parametrize(
    ("code", "engine", "seconds", "cause"),
    [
        ("import time; time.sleep(600)", "pandas", 2, "too long"),
        ("answer = bytearray(5 * 10**9)", "pandas", 60, "memory"),
        ("answer = 'x' * 11 * 10**6", "pandas", 60, "larger than 10 MB"),
        ("import os; os._exit(0)", "pandas", 60, "without a result"),
        ("SELECT range FROM range(20000)", "sql", 60, "more than 10,000 rows"),
        ("SELECT length(repeat(Name, 400000000)) FROM plants", "sql", 60, "memory"),
        ("SELECT content FROM read_text('{}/secret.txt')", "sql", 60, "(?i)permission"),
        ("COPY plants TO '{}/secret.txt'", "sql", 60, "only one SELECT"),
    ],
)
def test_code_is_held_to_its_limits(code, engine, seconds, cause):
    Path("secret.txt").write_text("kept")
    with pytest.raises(CodeError, match=cause):
        ran(code.format(os.getcwd()), engine, seconds=seconds)
    assert Path("secret.txt").read_text() == "kept"


def test_without_confinement_pandas_is_refused_and_sql_works(monkeypatch, tmp_path):
    for name in ("process.py", "confine.py"):
        source = Path(running.__file__).with_name(name).read_text()
        (tmp_path / name).write_text(source.replace('sys.platform != "linux"', "True"))
    monkeypatch.setattr(running, "__file__", str(tmp_path / "running.py"))
    with pytest.raises(UsageError, match="cannot confine pandas code: it is not Linux"):
        running.check_pandas.__wrapped__()
    with pytest.raises(CodeError, match="not Linux"):
        ran("answer = len(df)", "pandas")
    assert ran("SELECT count(*) FROM plants") == [[12]]


def test_a_with_query_with_a_semicolon_in_a_text_runs_whole():
    sql = "WITH kept AS (SELECT Name FROM plants WHERE Name != 'a;b') SELECT count(*) FROM kept;"
    assert (reads(sql, "sql", catalog_of(PLANTS)), ran(sql)) == ({"plants": ["Name"]}, [[12]])


@pytest.mark.parametrize(
    ("code", "engine"),
    [
        ("SELECT 42", "sql"),
        ("SELECT 42 FROM plants LIMIT 1", "sql"),
        ("WITH plants AS (SELECT 3 AS Price) SELECT max(Price) FROM plants", "sql"),
        ("SELECT max(v) FROM (VALUES (1), (2)) t(v), plants", "sql"),
        ("SELECT Price FROM plants UNION ALL SELECT 99", "sql"),
        ("answer = 42", "pandas"),
        ("df = pd.DataFrame({'Price': [1]})\nanswer = df.Price.max()", "pandas"),
        ("len(df)\nmine = pd.Series([1, 2])\nanswer = mine.max()", "pandas"),
    ],
)
def test_code_that_brings_its_own_data_is_rejected(code, engine):
    with pytest.raises(CodeError, match=r"own data|reads no table"):
        reads(code, engine, catalog_of(PLANTS))


@pytest.mark.parametrize(
    ("code", "engine"),
    [
        ("SELECT EXISTS (SELECT 1 FROM plants WHERE Price > 9)", "sql"),
        ("WITH bound AS (SELECT 5 AS most) SELECT count(*) FROM plants, bound WHERE Price < most", "sql"),
        ("found = []\nfor price in df['Price']:\n    found.append(price)\nanswer = found", "pandas"),
        ("if (tables['plants'].Price > 9).any():\n    answer = True\nelse:\n    answer = False", "pandas"),
    ],
)
def test_honest_code_is_not(code, engine):
    assert reads(code, engine, catalog_of(PLANTS)) == {"plants": ["Price"]}
