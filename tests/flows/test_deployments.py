"""A real Prefect server with a process worker, and a real Dask scheduler with two workers, all on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from shops import ORDER, collection, knowing, order, slip, swapped
from support import ROOT, query, reading, write_dataset

import tabwright

PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, variables=None):
    with psutil.Popen(list(map(str, command)), env=variables, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            with suppress(psutil.Error):
                for member in [*process.children(recursive=True), process]:
                    member.kill()


def eventually(attempt, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := attempt():
                return found
        time.sleep(0.5)
    raise TimeoutError


def test_the_deployments_run_on_a_worker_and_leave_artifacts(server, tmp_path):
    server.answer(record=reading)
    shutil.copytree(ROOT / "flows", "flows")
    shutil.copy(ROOT / "prefect.yaml", ".")
    folder = Path(write_dataset("datasets/workshops", train=range(4), test=range(4, 6)), "docs")
    folder.mkdir()
    (folder / "a.txt").write_text("Ada scored 1")
    (folder / "empty.txt").touch()
    port = free_port()
    variables = os.environ | {
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "TABWRIGHT_PROJECT": str(tmp_path),
        "TABWRIGHT_API_KEY": "sk-only-in-the-environment",
        "TABWRIGHT_MEMORY": "false",
        **{f"TABWRIGHT_{name.upper()}": value for name, value in server.settings.items()},
    }

    def api(path, body=None):
        url, headers = f"{variables['PREFECT_API_URL']}/{path}", {"Content-Type": "application/json"}
        # Prefect answers 503 while its SQLite file is locked, and expects clients to ask again.
        request = urllib.request.Request(url, json.dumps(body or {}).encode(), headers)
        with eventually(lambda: urllib.request.urlopen(request)) as reply:
            return json.load(reply)

    with running([*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"], variables):
        api("work_pools/", {"name": "tabwright", "type": "process"})
        with running(
            [*PREFECT, "worker", "start", "--pool", "tabwright"], variables | {"PREFECT_WORKER_QUERY_SECONDS": "1"}
        ):
            subprocess.run([*PREFECT, "deploy", "--all"], env=variables, check=True)
            deployments = api("deployments/filter")
            for deployment in deployments:
                own = {"optimizer": "labels"} if deployment["name"] == "on-demand" else {}
                run = {"parameters": own, "tags": ["now"], "idempotency_key": "once"}
                api(f"deployments/{deployment['id']}/create_flow_run", run)

            def ended():
                runs = api(
                    "flow_runs/filter", {"flow_runs": {"tags": {"all_": ["now"]}, "deployment_id": {"is_null_": False}}}
                )
                return all(run["end_time"] for run in runs) and runs

            runs = eventually(ended)
        artifacts = {artifact["key"]: json.loads(artifact["data"]) for artifact in api("artifacts/filter")}
        everything = json.dumps([deployments, api("flow_runs/filter"), api("logs/filter"), artifacts])
    assert [run["state"]["type"] for run in runs] == ["COMPLETED"] * 3
    assert sorted(len(deployment["schedules"]) for deployment in deployments) == [0, 1, 1]
    assert len(artifacts) == 12 and "sk-only" not in everything
    assert (artifacts["extraction-summary"][0]["done"], artifacts["evaluation-summary"][0]["f1"]) == (1, 1)
    assert (artifacts["extraction-failures"][0]["error"], artifacts["extraction-cost"][0]["model_calls"]) == (
        "it is empty",
        1,
    )


def test_a_cluster_that_loses_a_worker_gives_the_tables_of_one_process(server):
    address, dask = f"tcp://127.0.0.1:{free_port()}", [sys.executable, "-m", "dask"]
    source = collection("in.jsonl", {number: slip(number) for number in range(100)})
    settings = server.settings | {"schema": ORDER, "learn": False, "memory": False, "rounds": 0}
    server.answer(record=knowing)
    tabwright.extract(source, db="one.duckdb", **settings)

    with ExitStack() as stack:
        own = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        stack.enter_context(running([*dask, "scheduler", "--host", address, *own]))
        worker = [*dask, "worker", address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", 2, *own]
        workers = [stack.enter_context(running(worker)) for _ in range(2)]
        killed = []

        def reply(question):
            # Whichever worker is waiting for a reply has a batch in hand.
            for process in workers if len(server.requests) > 130 and not killed else ():
                if any(own.raddr and own.raddr.port == server.server_port for own in process.net_connections()):
                    killed.append(process)
                    killed[0].kill()
                    break
            return knowing(question)

        server.answer(record=reply)
        assert tabwright.extract(source, db="many.duckdb", cluster=address, **settings).done == 100
        assert sorted(process.poll() is None for process in workers) == [False, True]
    for name in ("record", "lines", "packers", "_cells", "_documents"):
        assert query(f"FROM {name} ORDER BY ALL", "many.duckdb") == query(f"FROM {name} ORDER BY ALL", "one.duckdb")


def test_a_cluster_learns_from_the_run_and_its_audits_find_a_silent_change(server, monkeypatch):
    monkeypatch.setattr("tabwright.runs.cascade.BLOCK_DOCUMENTS", 10)
    server.answer(record=knowing)
    texts = {number: slip(number) if number < 100 else swapped(number) for number in range(160)}
    settings = server.settings | {"schema": ORDER, "memory": False, "rounds": 0, "target_precision": 0.8}
    result = tabwright.extract(collection("in.jsonl", texts), cluster="local", **settings)
    assert dict(query("SELECT _document, buyer FROM record")) == {str(own): order(own)["buyer"] for own in texts}
    assert "From 100 on" in result.changes[0]
    assert result.model_calls == len(server.requests) < 60 and result.without_model > 130
    assert not [child for child in psutil.Process().children(True) if "spawn_main" in " ".join(child.cmdline())]
