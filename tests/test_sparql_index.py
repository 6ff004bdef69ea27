"""The index against the file, rules on the records, and the saved queries. The probabilities are invented."""

import shutil

import pytest
from models import fault, link, symptom

import ontodbn
from ontodbn import KnowledgeBase, KnowledgeBaseError
from ontodbn.kb.graphs import pack, put_graph
from ontodbn.kb.sparql import cache
from ontodbn.kb.sparql.cache import Cache
from ontodbn.kb.sparql.queries import saved_queries
from ontodbn.kb.sparql.workers import Workers

T = "https://example.org/test#"
PLANT = (
    """:Pump rdfs:subClassOf odb:Equipment . :Plant a odb:Site ; odb:hasPart :P1, :P2 . :P1 a :Pump . :P2 a :Pump .\n"""
    + fault("Wear", 0.1, "Pump")
    + fault("Leak", 0.01, "Pump")
    + symptom("Hot", 0.05, "Pump")
    + link("Wear", "Hot", 0.8)
)
WEAR = 0.1 * 0.81 / (0.1 * 0.81 + 0.9 * 0.05)  # given Hot
STATUSES = "SELECT ?status { [] odb:caseNumber ?n ; odb:status ?status } ORDER BY ?n"


@pytest.fixture
def kb(tmp_path):
    with KnowledgeBase(tmp_path / "plant.kb") as kb:
        yield kb


@pytest.fixture
def plant(model):
    return model(PLANT)


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BEHIND", 0)


def episode(kb, plant, pump, *close_out):
    kb.add(plant.diagnose({f"{pump}.Hot": "present"}))
    if close_out:
        kb.cases.close(kb.cases.count("all"), *close_out, by="ann")


def rows(kb, query, *names):
    found = [[row[name] for name in names or row] for row in kb.query(query)]
    return [tuple(cell.removeprefix(T) if isinstance(cell, str) else cell for cell in row) for row in found]


def test_the_saved_queries(kb, plant):
    episode(kb, plant, "P1", "confirmed")
    episode(kb, plant, "P1", "confirmed")
    episode(kb, plant, "P2", "different", ["P2.Leak"])
    episode(kb, plant, "P2", "uninspected")
    episode(kb, plant, "P1")
    wear, pumps = pytest.approx(WEAR), ["P1", "P2", "P2", "P1", "P1"]
    closed = [("ontodbn", "opened", 5)]
    closed += [step for n in (4, 3, 2, 1) for step in (("ann", "closed", n), ("ontodbn", "opened", n))]
    expected = {
        "abnormal-findings name state": [(f"{pump}.Hot", "present") for pump in pumps],
        "best-hypotheses probability anyFault model": [(wear, wear, plant.version)] * 5,
        "open-cases number asset status probability": [(5, "P1", "open", wear)],
        "asset-history asset number outcome found": [
            ("P1", 5, None, None),
            ("P1", 2, "confirmed", "P1.Wear"),
            ("P1", 1, "confirmed", "P1.Wear"),
            ("P2", 4, "uninspected", None),
            ("P2", 3, "different", "P2.Leak"),
        ],
        "recurring-faults asset fault cases": [("P1", "Wear", 2)],
        "confirmed-faults": [("Wear", 2, 1), ("Leak", 1, 1)],
        "needs-attention": [("Plant", 1)],
        "hit-rate": [("Wear", 3, 2, pytest.approx(2 / 3))],
        "outcomes": [("confirmed", 2, wear), ("different", 1, wear), ("uninspected", 1, wear)],
        "traced-roots": [],
        "who-did-what actor step number": closed,
        "symptoms-of-faults": [("Wear", "Hot", 0.8)],
    }
    assert {key.split()[0] for key in expected} == set(saved_queries())
    for key, answer in expected.items():
        assert rows(kb, *key.split()) == answer, key
    assert all(text.startswith("# ") for text in saved_queries().values())
    assert not Cache(kb.database).folder.exists()


def test_the_command_takes_queries_as_typed_and_prints_names_as_queries_spell_them(kb, plant, run, write):
    episode(kb, plant, "P1", "confirmed")
    table = ["fault", "cases", "assets", "-----", "-----", "------", ":Wear", "1", "1"]
    assert run("query", "-", "--kb", kb.path, input="confirmed-faults\n").stdout.split() == table
    assert run("query", write(saved_queries()["confirmed-faults"], "FOUND.RQ"), "--kb", kb.path).stdout.split() == table
    assert "did you mean outcomes?" in run("query", "outcome ", "--kb", kb.path, status=1).stderr
    assert f"{T}Wear" in run("query", "confirmed-faults", "--kb", kb.path, "--csv").stdout


@pytest.mark.parametrize("disk", [False, True])
def test_derived_triples_come_and_go_with_their_causes(kb, write, request, disk):
    if disk:
        request.getfixturevalue("on_disk")
    rules = [
        write("CONSTRUCT { ?a :sound true } { ?a a :Pump FILTER NOT EXISTS { ?a odb:hasConfirmedFault [] } }", "a.rq"),
        write("CONSTRUCT { ?c :job [ :state ?s ] } { ?c odb:status ?s }", "b.rq"),
    ]
    plant = ontodbn.load(write(PLANT), *rules)
    derived = """SELECT ?s ?o {
        VALUES ?p { :sound odb:hasConfirmedFault odb:hasRecurringFault odb:needsAttentionFor } ?s ?p ?o
    } ORDER BY ?s ?o"""
    episode(kb, plant, "P1")
    assert rows(kb, derived) == [("P1", True), ("P2", True)]
    kb.cases.close(1, "confirmed")
    assert rows(kb, derived) == [("P1", "Wear"), ("P2", True)]
    episode(kb, plant, "P1", "confirmed")
    assert rows(kb, derived) == [("P1", "Wear"), ("P1", "Wear"), ("P2", True), ("Plant", "P1")]
    kb.cases.reopen(2)
    assert rows(kb, derived) == [("P1", "Wear"), ("P2", True)]
    assert rows(kb, "SELECT ?s { [] :job/:state ?s } ORDER BY ?s") == rows(kb, STATUSES) == [("closed",), ("open",)]
    kb.cases.reopen(1)
    assert rows(kb, derived) == [("P1", True), ("P2", True)]


def test_an_endless_rule_is_named(kb, write):
    rule = write("CONSTRUCT { ?c :tag ?new } { ?c a odb:Case BIND (UUID() AS ?new) }", "endless.rq")
    episode(kb, ontodbn.load(write(PLANT), rule), "P1")
    with pytest.raises(KnowledgeBaseError, match=r"endless\.rq.*does not come to an end"):
        kb.query("ASK {}")


def test_a_rollback_changes_the_default_graph(kb, model, on_disk):
    old, new = model(PLANT), model(PLANT.replace("0.8", "0.7"))
    for each in (old, new):
        episode(kb, each, "P1")
    assert rows(kb, "symptoms-of-faults", "strength") == [(0.7,)]
    kb.versions.serve(old.version)
    assert rows(kb, "symptoms-of-faults", "strength") == [(0.8,)]
    assert rows(kb, "SELECT ?p { GRAPH ?g { [] odb:hasCondPr ?p } } ORDER BY ?p") == [(0.7,), (0.8,)]
    assert rows(kb, "SELECT (COUNT(*) AS ?n) { ?node odb:name 'P1.Hot' }") == [(1,)]


@pytest.mark.parametrize("harm", ["deleted", "emptied", "cut", "scrambled", "restored", "replaced"])
def test_a_bad_cache_is_rebuilt(tmp_path, plant, on_disk, harm):
    kb, other = KnowledgeBase(tmp_path / "plant.kb"), KnowledgeBase(tmp_path / "other.kb")
    episode(kb, plant, "P1")
    shutil.copy(kb.path, tmp_path / "backup.kb")
    kb.cases.close(1, "confirmed")
    assert rows(kb, STATUSES) == [("closed",)]
    folder, expected = Cache(kb.database).folder, [("closed",)]
    assert folder.stat().st_mode & 0o077 == 0
    if harm == "deleted":
        shutil.rmtree(folder.rename(tmp_path / "bin"), ignore_errors=True)  # the open store still moves its files
    for file in folder.glob("[0-9]*/*"):
        if harm == "emptied":
            file.unlink()
        elif harm in ("cut", "scrambled") and file.suffix == ".sst":
            content = file.read_bytes()
            file.write_bytes(content[:100] if harm == "cut" else bytes(100) + content[100:])
    if harm == "restored":
        shutil.copy(tmp_path / "backup.kb", kb.path)
        kb.cases.order(1, note="Look.")  # which brings the file to the very number that the cache has
        expected = [("ordered",)]
    if harm == "replaced":
        episode(other, plant, "P2", "nothing")
        episode(other, plant, "P2")
        shutil.copy(other.path, kb.path)
        expected = [("closed",), ("open",)]
    progress = []
    assert [(row["status"],) for row in KnowledgeBase(kb.path).query(STATUSES, progress.append)] == expected
    assert progress[-1] == 1
    assert rows(kb, STATUSES) == expected
    assert len(list(folder.glob("[0-9]*"))) == 1


def test_workers_build_the_cache_and_share_it_with_the_command_line(kb, plant, run):
    episode(kb, plant, "P1")
    with kb.database.writing() as connection:  # zlib ignores what follows its stream
        put_graph(connection, "urn:large", "event", pack(b"") + bytes(4 * cache.MOST_BEHIND))
    workers, folder = Workers(kb.database), Cache(kb.database).folder
    try:
        assert workers.table(STATUSES).rows == [["open"]]
        [built] = folder.glob("[0-9]*")
        kb.cases.close(1, "confirmed")
        assert run("query", STATUSES, "--kb", kb.path, "--csv").stdout.split()[-1] == '"closed"'
        assert workers.table(STATUSES).rows == [["closed"]]
    finally:
        workers.close()
    assert [path for path in folder.iterdir() if path.is_dir()] == [built]


def test_cases_in_memory_answer_as_the_whole_index_does(kb, plant, model):
    def alike():
        return [name for name, text in saved_queries().items() if kb.query(name) != kb.query(f"{text} ")] == []

    episode(kb, plant, "P1", "confirmed")
    episode(kb, plant, "P1", "confirmed")
    assert alike()
    kb.cases.reopen(2)
    assert alike()
    kb.add(model(PLANT.replace("Wear", "Scuffing")).diagnose())
    assert alike()
    assert rows(kb, "confirmed-faults", "fault") == [("Wear",)]
