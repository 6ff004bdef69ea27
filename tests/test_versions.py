"""The served model follows its files, and can be rolled back."""

import time

import pytest
from models import M1, m1

from ontodbn import ModelError
from ontodbn.service import Service
from ontodbn.web.app import create_app


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def prior(service):
    return round(service.model.network.posteriors()["LowOil"]["present"], 6)


def test_a_restarted_server_holds_its_model_once(tmp_path, write):
    for _ in range(2):
        with Service(tmp_path / "plant.kb", [write(M1)]) as service:
            assert service.kb.versions.compiled(service.model.version) is service.model.compiled


def test_a_model_that_cannot_be_served_leaves_no_new_file(tmp_path, run):
    path = tmp_path / "new.kb"
    assert "missing.ttl" in run("serve", tmp_path / "missing.ttl", "--kb", path, status=1).output
    assert "no such knowledge base" in run("serve", "--kb", path, status=1).output
    assert not path.exists()


def test_the_served_version_is_known_after_the_working_folder_changes(tmp_path, write, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Service("plant.kb", [write(M1)]) as service:
        monkeypatch.chdir(tmp_path.parent)
        assert service.kb.versions.served() == service.model.version


def test_edits_are_picked_up_and_bad_ones_reported(tmp_path, write, run):
    path, kb = write(M1), tmp_path / "plant.kb"
    with Service(kb, [path]) as service:
        client, first, original = create_app(service).test_client(), service.model.version, path.read_bytes()
        write(m1(0.25))
        soon(lambda: prior(service) == 0.25)
        write(m1(1.4))
        soon(lambda: client.get("/api/health").json["status"] == "degraded")
        assert "1.4" in client.get("/api/models").json["problems"][0]["message"]
        assert (prior(service), len(service.kb.versions.all())) == (0.25, 2)
        assert client.post(f"/api/models/{first[:6]}/serve", json={"note": "too high"}).json == {"served": first}
        assert prior(service) == 0.1
        assert client.get(f"/api/models/{first}/files/0").data == original
        assert service.kb.query("SELECT ?p { :LowOil odb:hasPriorPr ?p }") == [{"p": 0.1}]
        run("kb", "rollback", run("kb", "versions", "--kb", kb).stdout.split()[0], "--kb", kb)
        soon(lambda: prior(service) == 0.25)


def test_a_restart_keeps_a_roll_back_and_survives_broken_files(tmp_path, write):
    kb, versions = tmp_path / "plant.kb", []
    with pytest.raises(ModelError, match=r"1\.4"), Service(kb, [write(m1(1.4))]):
        pass
    for value in (0.1, 0.2):
        with Service(kb, [path := write(m1(value))]) as service:
            versions.append(service.model.version)
    service.kb.versions.serve(versions[0])
    for text, sources, expected in ((m1(0.2), [path], 0.1), ("", [], 0.1), (m1(0.3), [path], 0.3), ("{", [path], 0.3)):
        write(text)
        with Service(kb, sources) as service:
            assert prior(service) == expected


def test_a_failed_expectation_keeps_a_version_from_being_served(tmp_path, write):
    expectation = ':Oil a odb:Expectation ; odb:given "Hot=present" ; odb:expectsBest "LowOil" .'
    for value in (0.1, 0.001):
        with Service(tmp_path / "plant.kb", [write(m1(value) + expectation)]) as service:
            assert prior(service) == 0.1
    assert service.health()["status"] == "degraded"


def test_a_file_that_only_the_command_line_wrote_can_be_served(tmp_path, write, run):
    run("diagnose", write(m1(0.2)), "--kb", tmp_path / "plant.kb")
    with Service(tmp_path / "plant.kb") as service:
        assert prior(service) == 0.2
