"""Backup, export and import, and the upgrade of older files."""

import gzip
import json
import lzma
import sqlite3
import zlib
from contextlib import closing

import pytest
import rdflib
from models import FAN, M1, ROOT

import ontodbn
from ontodbn import KnowledgeBase, KnowledgeBaseError
from ontodbn.kb import exchange

AWKWARD = 'x" } ; DROP ALL ; _:b1 .\n\r\t\0 \\u0022 <urn:ontodbn:blank:a:b> . 水😀 _:b2 .'


def fill(path, model):
    kb = KnowledgeBase(path)
    kb.add([model.diagnose({"Hot": "present"}), model.diagnose({"Hot": {"likelihood": {"present": 3, "absent": 1}}})])
    kb.cases.note(1, AWKWARD)
    kb.cases.close(1, "confirmed")
    return kb


@pytest.fixture
def kb(tmp_path, model):
    return fill(tmp_path / "plant.kb", model(M1 + f":LowOil rdfs:label {json.dumps(AWKWARD[:20])} ."))


def tables(kb, graph=lambda packed: set(zlib.decompress(packed).splitlines())):
    with closing(sqlite3.connect(kb.path)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        found = {name: connection.execute(f"SELECT * FROM {name}").fetchall() for name in names}
    found = {name: rows for name, rows in found.items() if not name.startswith("search_")}
    return found | {"graph": [(*row[:3], graph(row[3])) for row in found["graph"]]}


def test_a_backup_is_one_moment_of_a_file_that_is_being_written(kb, tmp_path):
    before, copy = tables(kb), KnowledgeBase(tmp_path / "copy.kb")
    with kb, KnowledgeBase(kb.path) as other:
        kb.backup(copy.path, on_progress=lambda _: other.cases.note(1, "meanwhile"))
    assert tables(copy) == before != tables(kb)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.kb", "model.ttl", "plant.kb"]


@pytest.mark.parametrize(("command", "name"), [("backup", "copy.kb"), ("export", "copy.nq")])
def test_copies_are_private_and_overwrite_nothing(kb, run, tmp_path, command, name):
    assert kb.path.stat().st_mode & 0o007 == 0
    kb.path.chmod(0o600)
    (target := tmp_path / name).write_text("mine")
    assert "--force" in run("kb", command, target, "--kb", kb.path, status=1).output
    assert target.read_text() == "mine"
    run("kb", command, target, "--kb", kb.path, "--force")
    assert target.stat().st_mode & 0o777 == 0o600
    (link := tmp_path / "link.nq").symlink_to(kb.path)
    assert "itself" in run("kb", command, link, "--kb", kb.path, "--force", status=1).output
    assert "check its folder" in run("kb", command, tmp_path / "no" / name, "--kb", kb.path, status=1).output


def test_a_backup_replaces_no_file_in_use_and_no_good_copy_with_a_damaged_one(kb, tmp_path):
    kb.backup(copy := tmp_path / "copy.kb")
    with KnowledgeBase(copy) as opened, pytest.raises(KnowledgeBaseError, match="in use"):
        opened.cases.get(1)
        kb.backup(copy, overwrite=True)
    good = copy.read_bytes()
    with kb.path.open("rb+") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)
    with pytest.raises(KnowledgeBaseError, match="damaged"):
        kb.backup(copy, overwrite=True)
    assert copy.read_bytes() == good


@pytest.mark.parametrize("name", ["all.nq", "all.TriG.gz"])
def test_a_round_trip_loses_nothing_but_the_secrets(kb, run, tmp_path, name, monkeypatch):
    monkeypatch.setattr(exchange, "LONGEST_VALUE", 40)
    before = tables(kb)
    kb.accounts.put("secret-person", "viewer")
    kb.accounts.new_token("secret-person")
    run("kb", "export", tmp_path / name, "--kb", kb.path)
    run("kb", "import", tmp_path / name, "--kb", tmp_path / "new.kb")
    assert tables(KnowledgeBase(tmp_path / "new.kb")) == before
    assert b"secret-person" not in (gzip.decompress if ".gz" in name else bytes)((tmp_path / name).read_bytes())
    assert "exists" in run("kb", "import", tmp_path / name, "--kb", kb.path, status=1).output


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_round_trip_through_another_tool(kb, tmp_path):
    original = ontodbn.load(FAN).diagnose(readings=FAN / "unbalance.csv")
    [iri] = kb.add(original)
    kb.export_rdf(tmp_path / "ours.trig")
    rdflib.Dataset().parse(tmp_path / "ours.trig").serialize(tmp_path / "theirs.nq", "nquads")
    (new := KnowledgeBase(tmp_path / "new.kb")).import_rdf(tmp_path / "theirs.nq")
    assert tables(new, bool) == tables(kb, bool)
    for query in ("best-hypotheses", "SELECT * { ?s ?p ?o FILTER (!isBlank(?s) && !isBlank(?o)) }"):
        assert sorted(map(str, new.query(query))) == sorted(map(str, kb.query(query)))
    assert new.diagnoses.reproduce(iri).faults == original.faults
    assert new.cases.reopen(1).status == "open"


def test_a_bad_export_leaves_nothing(kb, tmp_path):
    kb.export_rdf(tmp_path / "all.nq")
    lines = (whole := (tmp_path / "all.nq").read_bytes()).splitlines(keepends=True)
    (folder := tmp_path / "new").mkdir()
    for name, content, message in [
        ("a.nq", b"", "does not state its format"),
        ("a.nq", whole[:-30], "not a whole export"),
        ("a.nq", b"".join(lines[:-100]), "does not state its format"),
        ("a.nq", b"".join(lines[:500] + lines[501:]), "were found"),
        ("a.nq", b"".join(lines[1:]), "not a whole export"),
        ("a.nq", whole + b"<urn:a> <urn:b> <urn:c> .\n", "no stored graph"),
        ("a.nq", whole.replace(b"column:actor", b"column:actress"), "unknown property"),
        ("a.nq", whole.replace(b'<urn:ontodbn:format> "', b'<urn:ontodbn:format> "9'), "upgrade ontodbn"),
        ("a.nq.gz", gzip.compress(whole)[:-500], "not a whole export"),
        ("a.nq.gz", whole, "cannot be read"),
        ("a.ttl", whole, "end it in .nq"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(KnowledgeBaseError, match=message):
            KnowledgeBase(folder / "new.kb").import_rdf(tmp_path / name)
        assert list(folder.iterdir()) == []


def test_format_1_opens_whole(tmp_path):
    """Commit 4649ea5 wrote it from the fan: unbalance.csv, then Gearbox1.Grinding with asset=Gearbox1 and top=2."""
    (kb := KnowledgeBase(tmp_path / "old.kb")).path.write_bytes(
        lzma.decompress((ROOT / "tests/format1.kb.xz").read_bytes())
    )
    with closing(sqlite3.connect(kb.path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
        files = dict(connection.execute("SELECT name, content FROM model_file"))
        graphs = connection.execute("SELECT triples FROM model UNION ALL SELECT triples FROM diagnosis").fetchall()
        iris = [iri for (iri,) in connection.execute("SELECT iri FROM diagnosis ORDER BY number")]
    [version] = kb.versions.all()
    assert kb.versions.files(version.version) == files
    assert [row[3] for row in tables(kb, bytes)["graph"]] == [triples for (triples,) in graphs]
    assert kb.query("ASK { :Fan1 odb:hasPart :Shaft1 }") is True
    for iri in iris:
        stored = kb.query(f"SELECT ?p {{ <{iri}> odb:hasHypothesis [ odb:rank ?n ; odb:probability ?p ] }} ORDER BY ?n")
        again = kb.diagnoses.reproduce(iri)
        assert [each.probability for each in again.hypotheses] == pytest.approx([row["p"] for row in stored])
    assert (again.asset, kb.diagnoses.get(iris[0])["time"]) == ("Gearbox1", "2026-03-15T23:00:00")
    kb.add(again)
    kb.export_rdf(tmp_path / "all.nq")
    (new := KnowledgeBase(tmp_path / "new.kb")).import_rdf(tmp_path / "all.nq")
    assert tables(new) == tables(kb)
    assert (new.diagnoses.count(), new.cases.count()) == (3, 1)
