"""A real server under kills, a full disk, a second writer and a stop."""

import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
from models import M1, ROOT
from servers import serving

from ontodbn import KnowledgeBase

QUESTION, JSON = json.dumps({"findings": {"Hot": "present"}}), {"Content-Type": "application/json"}


def connect(address):
    return closing(HTTPConnection(address.removeprefix("http://"), timeout=60))


def ask(connection, path="/api/diagnoses", body=QUESTION):
    connection.request("POST" if body else "GET", path, body, JSON)
    return (response := connection.getresponse()).status, json.load(response)


def test_kills_lose_nothing():
    command = [sys.executable, ROOT / "benchmarks/durability.py", "--kills", "2"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux to limit a running process")
def test_a_full_disk_gives_an_error_and_the_server_recovers(tmp_path, write):
    from resource import RLIM_INFINITY, RLIMIT_FSIZE, prlimit, setrlimit

    kb, model, stored = KnowledgeBase(tmp_path / "plant.kb"), write(M1), 1
    with serving(model, "--kb", kb.path) as (process, address), connect(address) as connection:
        assert ask(connection)[0] == 201
        prlimit(process.pid, RLIMIT_FSIZE, (1 << 20, RLIM_INFINITY))
        while (answer := ask(connection))[0] == 201:
            stored += 1
        assert answer[0] == 503 and "free some disk space" in answer[1]["error"]
        _, health = ask(connection, "/api/health", None)
        assert (health["status"], health["diagnoses"], kb.diagnoses.count()) == ("degraded", stored, stored)
        command = [sys.executable, "-m", "ontodbn", "diagnose", model, "--observe", "Hot=present", "--kb", kb.path]
        result = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=ROOT,
            preexec_fn=lambda: setrlimit(RLIMIT_FSIZE, (1 << 20,) * 2),
        )
        assert result.returncode == 1 and "free some disk space" in result.stderr and "Traceback" not in result.stderr
        prlimit(process.pid, RLIMIT_FSIZE, (RLIM_INFINITY, RLIM_INFINITY))
        assert ask(connection)[0] == 201
        assert ask(connection, "/api/health", None)[1]["status"] == "ok"
    assert kb.diagnoses.count() == stored + 1
    kb.backup(tmp_path / "checked.kb")


def test_the_command_line_writes_beside_a_server_that_then_stops_cleanly(tmp_path, write, run):
    (folder := tmp_path / "data").mkdir()
    kb, model, statuses = KnowledgeBase(folder / "plant.kb"), write(M1), []

    def keep_writing():
        with connect(address) as connection, suppress(ConnectionError):
            while True:
                statuses.append(ask(connection)[0])

    with ThreadPoolExecutor(2) as pool, serving(model, "--kb", kb.path) as (process, address), connect(address) as slow:
        writers = [pool.submit(keep_writing) for _ in range(2)]
        for _ in range(3):
            run("diagnose", model, "--observe", "Hot=present", "--kb", kb.path)
        run("kb", "backup", tmp_path / "copy.kb", "--kb", kb.path)
        assert ask(slow)[0] == 201
        slow.request("POST", "/api/diagnoses", QUESTION[:5], JSON | {"Content-Length": str(len(QUESTION))})
        time.sleep(0.2)
        process.terminate()
        for writer in writers:
            writer.result(20)
        slow.send(QUESTION[5:].encode())
        assert slow.getresponse().status == 201
        assert process.wait(20) == 0
    assert [path.name for path in folder.iterdir() if path.is_file()] == ["plant.kb"]
    assert set(statuses) == {201}
    assert kb.diagnoses.count() == len(statuses) + 3 + 2


def test_a_file_whose_maker_died_early_still_gets_its_log(tmp_path, model):
    (kb := KnowledgeBase(tmp_path / "plant.kb")).add(model(M1).diagnose())
    with closing(sqlite3.connect(kb.path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    with kb.database.reading() as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
