"""Stored readings and their diagnoses are held to one monitor that is given everything at once. All is simulated."""

import html
import io
import re
import time
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
from models import FAN, chances, fault, link, symptom, term
from servers import Visitor

from ontodbn.errors import ReadingsError, StorageError
from ontodbn.kb.board import Board
from ontodbn.service import Reading, Service
from ontodbn.service import service as service_module
from ontodbn.signals.samples import Samples
from ontodbn.web.app import create_app

PUMPS = (
    ":Pump rdfs:subClassOf odb:Equipment . :A a :Pump . :B a :Pump .\n"
    + fault("Wear", 0.05, "Pump")
    + symptom("Hot", 0.005, "Pump")
    + symptom("Starved", 0.005, "Pump")
    + link("Wear", "Hot", 0.9)
    + link("Wear", "Starved", 0.7)
    + """:Running a odb:Feature ; odb:appliesTo :Pump .
    :Flow a odb:Feature ; odb:appliesTo :Pump ; odb:validWhen :Running .
    :T a odb:Feature ; odb:appliesTo :Pump ; odb:unit "°C" ; odb:lowestPossible -50 .
    :Smooth a odb:Feature ; odb:derivedFrom :T ; odb:statistic odb:Mean ; odb:window 4 .
    :D a odb:LimitDetector ; odb:detects :Hot ; odb:input :Smooth ; odb:above 70 ; odb:deadband 5 ; odb:onDelay 3 .
    :E a odb:LimitDetector ; odb:detects :Starved ; odb:input :Flow ; odb:below 5 .
    """
)
JOINED = fault("Sag", 0.001) + link("Sag", "Starved", 0.5)
CSV = {"content_type": "text/csv"}


def pump(name="A", hot=(20, 35), rows=60):
    """It runs hot, then cools into the deadband, and it stops once."""
    heat, running = 60 + np.random.default_rng(1).normal(0, 0.3, rows), np.ones(rows)
    heat[hot[0] : hot[1]] += 20
    heat[hot[1] : hot[1] + 8] += 8
    running[10:14] = 0
    columns = {f"{name}.Flow": 10 * running, f"{name}.Running": running, f"{name}.T": heat}
    return pd.DataFrame(columns, pd.date_range("2026-01-01", periods=rows, freq="min", name="time"))


def singly(frame):
    return [Reading(tag, moment.isoformat(), value) for moment, row in frame.iterrows() for tag, value in row.items()]


def told(service):
    records = service.kb.diagnoses.latest(limit=-1)[::-1]
    return [(each["time"], each["conclusion"], [one["text"] for one in each["findings"]]) for each in records]


def expected(service, frame):
    diagnoses = [change.diagnosis for change in service.model.monitor().push(frame)]
    assert any(each.incidents for each in diagnoses)
    return [(each.time, each.conclusion, [one.text for one in each.findings]) for each in diagnoses]


def spans(service):
    return sorted((case.asset, case.since, case.cleared_at) for case in service.kb.cases.find())


def minute(number):
    return (pd.Timestamp("2026-01-01") + pd.Timedelta(minutes=number)).isoformat()


@pytest.fixture
def serve(write, tmp_path):
    return lambda text=PUMPS: Service(tmp_path / "pumps.kb", [write(text)])


@pytest.fixture
def pumps(serve):
    with serve() as service:
        yield service


@pytest.mark.parametrize("size", [1, 7, 48])
def test_however_a_file_is_cut_it_gives_the_monitor_s_diagnoses_once(service, size):
    frame = pd.read_csv(FAN / "unbalance.csv")
    assert sum(service.intake.submit(frame[k : k + size]).taken for k in range(0, 48, size)) == 240
    again = service.intake.submit(FAN / "unbalance.csv")
    assert (again.taken, again.repeated, again.diagnosed) == (0, 240, 0)
    assert told(service) == expected(service, frame)
    assert service.kb.cases.count() == 1


def test_one_tag_at_a_time_raises_no_alarm_from_half_a_row(pumps):
    for reading in singly(pump()):
        pumps.intake.take([reading])
    assert [each for each in told(pumps) if each[0] > minute(0)] == expected(pumps, pump())[1:]


def test_a_row_does_not_wait_for_ever(pumps):
    for reading in singly(pump()[:5]):
        pumps.intake.take([reading])
    assert pumps.intake.take([Reading("A.Flow", minute(5), 0)]).diagnosed == 0
    assert [case.since for case in pumps.intake.settle(0).cases] == [minute(5)]
    assert pumps.intake.settle(0).diagnosed == 0


@pytest.mark.parametrize("joined", ["", JOINED])
@pytest.mark.parametrize("by_column", [False, True])
def test_files_for_the_same_period_are_all_diagnosed(serve, joined, by_column):
    first, second = pump("A"), pump("B", hot=(2, 4)).assign(**{"B.Flow": [10] * 50 + [0] * 10})
    with serve(PUMPS + joined) as service:
        for frame in (first, second):
            for piece in [frame[[name]] for name in frame] if by_column else [frame]:
                service.intake.submit(piece)
        # The mean passes 70 at minute 22 at the latest, and the delay adds two. It is under 65 by minute 44.
        (asset, since, cleared), other = spans(service)
        assert asset == "A" and minute(23) <= since <= minute(24) and cleared == minute(44)
        assert other == ("B", minute(5), None)  # which was hot at first, and starved later


def joined_pumps():
    """A's heat comes and goes. B loses its flow meter for a while, and is starved at the end."""
    other = pump("B", hot=(0, 0)).assign(**{"B.T": 60.0, "B.Flow": [10] * 16 + [np.nan] * 6 + [10] * 28 + [0] * 10})
    return pump("A").join(other)


@pytest.mark.parametrize("size", [1, 60])
def test_a_change_stores_other_machines_findings_as_background_and_loses_nothing(serve, size):
    with serve(PUMPS + JOINED) as service:
        for start in range(0, 60, size):
            service.intake.submit(joined_pumps()[start : start + size])
        records = service.kb.diagnoses.latest(limit=-1)[::-1]
        whole = [change.diagnosis for change in service.model.monitor().push(joined_pumps())]
        assert [each["conclusion"] for each in records] == [each.conclusion for each in whole]
        for record, diagnosis in zip(records, whole):
            again = service.kb.diagnoses.reproduce(record["id"])
            for key in ("conclusion", "findings", "unknown", "focus", "background"):
                assert again.to_record().get(key) == record.get(key)
            assert chances(again) == pytest.approx(chances(diagnosis), abs=1e-12)
            assert [(f.name, f.state, f.source) for f in again.findings] == [
                (f.name, f.state, f.source) for f in diagnosis.findings
            ]
        by_time = {each["time"]: each for each in records}
        assert "focus" not in by_time[minute(0)]
        assert by_time[minute(44)]["background"] == {"B.Hot": "absent", "B.Starved": "absent"}
        # The supply is a suspect for B, and A's flow speaks against that.
        assert [each["name"] for each in by_time[minute(50)]["findings"]] == ["A.Starved", "B.Hot", "B.Starved"]
        assert [(asset, cleared) for asset, _, cleared in spans(service)] == [("A", minute(44)), ("B", None)]


def test_a_what_if_on_the_page_reaches_into_the_background(serve):
    with serve(PUMPS + JOINED) as service:
        name = service.intake.submit(joined_pumps()[:30]).diagnoses[-1].id
        visitor, path = Visitor(create_app(service).test_client()), f"/diagnoses/{name}?assume=B.Hot=present"
        assert service.kb.diagnoses.get(name)["background"]["B.Hot"] == "absent"
        assert [(each["name"], each["stored"]) for each in visitor.data(path)["what_if"]] == [("B.Hot", "absent")]
        assert "starved on b" in visitor.read(path).casefold()


def test_a_what_if_can_withdraw_a_finding_that_it_brought_out_of_the_background(serve):
    with serve(PUMPS + JOINED) as service:
        name = service.intake.submit(joined_pumps()[:30]).diagnoses[-1].id
        assert service.kb.diagnoses.get(name)["background"]["B.Hot"] == "absent"
        page = Visitor(create_app(service).test_client()).read(f"/diagnoses/{name}?assume=B.Starved=present")
    toggles = re.findall(r'-B\.Hot-\d" [^>]*href="[^"?]*\?([^"]*)"[^>]*>(\w+)<', page)
    assert {state: parse_qs(html.unescape(query))["assume"][1:] for query, state in toggles} == {
        "absent": [],
        "present": ["B.Hot=present"],
        "unknown": ["B.Hot="],
    }


def sensed(name, feature, on=None):
    where = f"; odb:appliesTo :{on}" if on else ""
    limit = f":{name}Limit a odb:LimitDetector ; odb:detects :{name} ; odb:input :{feature} ; odb:above 30 ."
    return f":{feature} a odb:Feature {where} . {limit}\n"


FEEDING = ":feeds a owl:ObjectProperty . :S a odb:Equipment ; :feeds :A, :B .\n"


@pytest.mark.parametrize(
    ("text", "column", "name"),
    [
        (term("Condition", "Calm", 0.3) + link("Calm", "Starved", 0.3) + sensed("Calm", "X"), "X", "Calm"),
        (
            FEEDING
            + term("Condition", "Calm", 0.3, "S")
            + link("Calm", "Hot", 0.3, along=":feeds")
            + sensed("Calm", "X", "S"),
            "S.X",
            "S.Calm",
        ),
        (
            FEEDING
            + fault("Dip", 0.1, "S")
            + link("Dip", "Hot", 0.9, along=":feeds")
            + symptom("Wet", 0.01, "S")
            + sensed("Wet", "X", "S"),
            "S.X",
            "S.Wet",
        ),
    ],
    ids=["the plant's condition", "a condition upstream", "a suspect's machine"],
)
def test_a_case_keeps_the_normal_findings_around_its_causes_as_it_would_abnormal_ones(serve, text, column, name):
    with serve(PUMPS + text) as service:
        (case,) = service.intake.submit(joined_pumps()[:30].assign(**{column: 20})).cases
        record = service.kb.diagnoses.get(case.basis)
    assert "B" not in record["focus"]
    assert [each["readings"] for each in record["findings"] if each["name"] == name] == [{column: 20}]


STRAIN = (
    symptom("Strain", 0.02, "Pump")
    + link("Wear", "Strain", 0.8)
    + """:I a odb:Feature ; odb:appliesTo :Pump .
    :G a odb:GaussianClassifier ; odb:detects :Strain ; odb:input :I ; odb:hasCovariance "I\\n16" ;
        odb:hasClassTable "state, share, I\\nabsent, 0.95, 100\\npresent, 0.05, 112" .
    """
)


def test_a_lean_too_weak_to_flag_does_not_outlast_the_next_change_elsewhere(serve):
    """At 108 the likelihoods favour strain by exp(1.5), which the shares of 1 to 19 outweigh."""
    frame = pump("A").join(pump("B", hot=(0, 0))).assign(**{"B.T": 60, "A.I": 100, "B.I": [108] * 30 + [100] * 30})
    with serve(PUMPS + JOINED + STRAIN) as service:
        for rows, state in ((frame[:30], "present"), (frame[30:], "absent")):
            service.intake.submit(rows)
            with service.kb.database.reading() as connection:
                finding = Board(connection, service.intake.catalogue.model).sightings("B")["B.Strain"].finding
            assert (finding["state"], finding["flag"]) == (state, "absent")


def test_a_flag_that_a_correction_takes_back_is_cleared_by_a_change_on_another_machine(serve):
    with serve(PUMPS + JOINED) as service:
        service.intake.submit(pump("A")[:6].join(pump("B")[:6]))
        service.intake.take([Reading("A.Flow", minute(6), 0)])
        service.intake.settle(0)
        assert spans(service) == [("A", minute(6), None)]
        service.intake.take([Reading("A.Flow", minute(6), 10), Reading("B.Running", minute(6), 0)], correct=True)
        assert spans(service) == [("A", minute(6), minute(6))]


def test_tags_that_are_lost_one_after_another_share_a_diagnosis_of_all_their_machines(serve):
    frame = pump("A")[:10].join(pump("B")[:10])
    frame.loc[minute(4) :, "A.Flow"] = frame.loc[minute(5) :, "B.Flow"] = np.nan
    with serve(PUMPS + JOINED) as service:
        service.intake.submit(frame[:4])
        receipt = service.intake.take(singly(frame[4:]), brief=True)
        assert [service.kb.diagnoses.get(each.id)["focus"] for each in receipt.diagnoses] == [["A", "B"]]


def test_a_feed_s_flags_within_a_second_share_a_diagnosis_unless_one_would_hide_another(serve):
    flows = [("A", "00.1", 0), ("B", "00.9", 0), ("A", "00.95", 10), ("B", "01.95", 10)]
    with serve(PUMPS + JOINED) as service:
        service.intake.submit(pump("A")[:6].join(pump("B")[:6]))
        readings = [Reading(f"{name}.Flow", minute(6)[:-2] + second, flow) for name, second, flow in flows]
        stored = service.intake.take(readings, brief=True).diagnoses
    assert [(each.time[17:22], [event.partition(":")[0] for event in each.events]) for each in stored] == [
        ("00.90", ["Flagged", "Flagged"]),
        ("00.95", ["Cleared"]),
        ("01.95", ["Cleared"]),
    ]


def test_restarts_and_new_versions_keep_the_detectors_memory(serve):
    for number, (start, end) in enumerate([(0, 22), (22, 40), (40, 60)]):  # within a delay, and within the deadband
        with serve(PUMPS + f"# {number // 2}") as service:
            service.intake.submit(pump()[start:end])
    assert told(service) == expected(service, pump())


def test_a_new_limit_clears_a_case_at_the_next_reading(serve):
    with serve() as service:
        service.intake.submit(pump()[:30])
    with serve(PUMPS.replace("above 70", "above 90").replace("°C", "degC")) as service:
        assert [case.cleared_at for case in service.intake.submit(pump()[30:31]).cases] == [minute(30)]


@pytest.mark.parametrize("rows", [60, 6000])
def test_late_data_is_diagnosed_and_replaces_nothing_newer(pumps, rows):
    frame = pump(rows=rows)
    pumps.intake.submit(pd.concat([frame[:15], frame[50:]]))
    before = pumps.intake.latest("A")
    pumps.intake.submit(frame[15:50])
    assert pumps.intake.latest("A") == before
    assert [cleared for _, _, cleared in spans(pumps)] == [minute(44)]
    assert told(pumps)[-1][:2] == (minute(rows - 1), "No finding is abnormal.")
    assert pumps.intake.history("A.T", points=10_000).values == frame["A.T"].tolist()


def test_a_failed_transaction_leaves_no_trace_even_in_memory(pumps):
    pumps.intake.submit(pump()[:18])
    with pytest.raises(StorageError), pumps.kb.database.writing():
        assert pumps.intake.submit(pump()[18:30] + 30).cases
        raise StorageError("The disk is full.")
    assert pumps.intake.submit(pump()[18:]).taken == 3 * 42
    assert told(pumps) == expected(pumps, pump())


def test_findings_that_the_model_rules_out_lose_no_readings(serve):
    never = symptom("Odd", 0, "Pump") + ":F a odb:LimitDetector ; odb:detects :Odd ; odb:input :T ; odb:above 500 ."
    with serve(PUMPS + never) as service:
        receipt = service.intake.take([Reading("A.T", minute(k), value) for k, value in enumerate([20, 600, 21])])
        assert receipt.taken == 3 and [minute(1) in each for each in receipt.troubles] == [True]


def test_each_reading_is_accounted_for(pumps):
    values = [(212, "°F"), (None,), ("I/O Timeout",), (5, None, "Bad"), (-99,), (3, "bar"), ("61.5", None, 192)]
    readings = [Reading("a.t", minute(k), *each) for k, each in enumerate(values)]
    odd = [("A.T", "soon", 1), ("A.T", "2190-01-01", 1), ("A.T", minute(6), 9), ("Other", minute(0), 1)]
    receipt = pumps.intake.take([*readings, readings[0], *(Reading(*each) for each in odd)])
    assert (receipt.taken, receipt.repeated, receipt.rejected, receipt.unused) == (2, 1, 7, ["Other"])
    assert len({each.reason for each in receipt.reasons}) == 7
    trend = pumps.intake.history("A.T")
    assert trend.values == [100, None, None, None, None, 61.5]
    assert trend.qualities[1:5] == ["has no reading", "reads 'I/O Timeout'", "has the quality 'Bad'", "is not possible"]
    assert pumps.intake.take([Reading("A.T", minute(1), 7), Reading("A.T", minute(6), 9)], correct=True).taken == 2
    assert pumps.intake.history("A.T").values == [100, 7, None, None, None, 9]
    with pytest.raises(ReadingsError, match="time zone"):
        pumps.intake.take([Reading("A.Flow", minute(9) + "Z", 1)])


def test_stored_readings_follow_the_model_s_unit(serve):
    with serve() as service:
        service.intake.take([Reading("A.T", minute(0), 100)])
    with serve(PUMPS.replace("°C", "°F")) as service:
        service.intake.take([Reading("A.T", minute(1), 32)])
        assert service.intake.history("A.T").values == [212, 32]


def test_pieces_in_any_order_and_size_are_stored_whole(pumps):
    rng, store, measurement = np.random.default_rng(2), pumps.kb.readings, pumps.intake.catalogue.named("A.T")
    whole = Samples(np.arange(20_000) * 10**9, rng.normal(size=20_000))
    for start in range(0, 9000, 30):
        store.add(measurement, whole[start : start + 30 : 2], False)
    for rows in np.array_split(rng.permutation(20_000), 5):
        store.add(measurement, whole[np.sort(rows)], False)
    assert store.history(measurement, points=30_000).values == whole.values.tolist()


@pytest.mark.parametrize("points", [50, 1000])
def test_a_thinned_trend_keeps_its_peaks_and_gaps(pumps, points):
    frame = pump(hot=(0, 0), rows=60_000)[["A.T"]]
    frame.iloc[[7, 12_345, 30_000, 44_444], 0] = [99, 98, np.nan, -3]
    pumps.intake.submit(frame)
    trend = pumps.intake.history("A.T", start=minute(10), points=points)
    assert len(trend.values) <= points and {98, None, -3, 99} & {*trend.values} == {98, None, -3}
    assert (trend.times[0], trend.times[trend.values.index(98)]) == (minute(10), minute(12_345))


@pytest.mark.parametrize("rows", [60, 600])
def test_damaged_readings_are_reported(pumps, rows):
    pumps.intake.submit(pump(rows=rows))
    with pumps.kb.database.writing() as connection:
        connection.execute("UPDATE chunk SET samples = substr(samples, 1, 40)")
    with pytest.raises(StorageError, match="damaged"):
        pumps.intake.history("A.T")


def test_retention_goes_by_when_readings_were_stored(pumps, monkeypatch):
    real = time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: real() - 3 * 86_400)
        pumps.intake.submit(pump()[:30])
    pumps.intake.submit(pump()[30:])
    before = told(pumps)
    monkeypatch.setattr(service_module, "SECONDS_BETWEEN_PRUNINGS", 0.01)
    pumps.keep_readings(2)
    deadline = real() + 10
    while len(times := pumps.intake.history("A.T").times) == 60 and real() < deadline:
        time.sleep(0.01)
    assert times == list(map(minute, range(30, 60)))
    assert told(pumps) == before == expected(pumps, pump())


@pytest.mark.parametrize("kind", ["csv", "excel", "parquet", "json"])
def test_a_file_over_http(client, kind):
    frame, file = pd.read_csv(FAN / "unbalance.csv").assign(Spare=1), io.BytesIO()
    getattr(frame, f"to_{kind}")(file, **{"orient": "records", "lines": True} if kind == "json" else {"index": False})
    answer = client.post("/api/readings", data=file.getvalue(), content_type="application/octet-stream").json
    assert (answer["taken"], answer["unused"], len(answer["cases"])) == (240, ["Spare"], 1)
    assert client.get(f"/api/diagnoses/{answer['diagnoses'][-1]['id']}").json["cases"] == [1]
    assert client.get("/api/readings?measurement=CT1_TT102").json["values"] == frame["CT1_TT102"].tolist()


def test_json_and_options_over_http(client):
    body = [{"tag": "CT1_TT102", "time": "2026-03-14T08:00:00", "value": 95}]
    answers = [client.post("/api/readings", json=body, headers={"Idempotency-Key": "k"}).json for _ in range(2)]
    assert answers[0] == answers[1] and len(answers[0]["cases"]) == 1
    file = "time,CT1_TT102,CT1_IT103\n04/05/2026 08:00,212,0.1\n" + "\n" * 9 * 2**20
    error = client.post("/api/readings?name=a.csv", data=file[:60], **CSV).json["error"]
    assert error.startswith("a.csv: the order") and "?date_order dmy" in error
    client.post("/api/readings?date_order=dmy&unit=CT1_TT102=degF&unit=CT1_IT103=kA", data=file, **CSV)
    latest = {each["measurement"]: each for each in client.get("/api/readings/latest?asset=Fan1").json}
    assert [latest[key]["value"] for key in ("Gearbox1.OilTemperature", "Motor1.Current")] == [100, 100]
    assert (latest["Motor1.Current"]["time"], latest["Shaft1.Phase1x"]["time"]) == ("2026-05-04T08:00:00", None)
    assert "did you mean CT1_TT102" in client.get("/api/readings?measurement=CT1_TT120").json["error"]


@pytest.mark.parametrize(
    "content", [b"", b"PAR1junk", b"PK\x03\x04junk", b"\xff\xfe\x00", b"\x1f\x8b", b"CT1_TT102\n1\n2"]
)
@pytest.mark.parametrize("name", ["a.csv", "a.wav"])
def test_a_bad_upload_is_refused_without_a_path(client, content, name):
    answer = client.post(f"/api/readings?name={name}", data=content, **CSV)
    assert answer.status_code == 422 and "/upload" not in answer.json["error"]


def test_recordings_are_replayed_and_an_upload_cannot_list_files(serve, tmp_path):
    text = (
        ":M a odb:Equipment ."
        + symptom("Shaking", 0.1, "M")
        + """:W a odb:Waveform ; odb:appliesTo :M ; odb:unit "g" ; odb:tag "DE" .
        :F a odb:Feature ; odb:derivedFrom :W ; odb:statistic odb:OrderRms ; odb:order 1 .
        :D a odb:LimitDetector ; odb:detects :Shaking ; odb:input :F ; odb:above 2.5 ; odb:onDelay 7 ."""
    )
    for k in range(7):  # a sine's RMS is its amplitude over the root of two
        np.savez(tmp_path / f"{k}.npz", DE=(4 + k) * np.sin(np.arange(8000) * np.pi / 160), fs=8000, rpm=1500)
    (listing := tmp_path / "list.csv").write_text("time,file\n" + "".join(f"{minute(k)},{k}.npz\n" for k in range(6)))
    with serve(text) as service:
        assert (service.intake.submit(listing).taken, service.kb.cases.count()) == (6, 0)
        with pytest.raises(ReadingsError, match="cannot list files"):
            service.intake.upload(f"time,file\n{minute(9)},{tmp_path / '0.npz'}".encode())
    with serve(text) as service:
        content = (tmp_path / "6.npz").read_bytes()
        with pytest.raises(ReadingsError, match=r"^x\.npz: the readings have no times"):
            service.intake.upload(content, "x.npz")
        assert [case.since for case in service.intake.upload(content, "x.npz", minute(6)).cases] == [minute(6)]
        assert service.intake.upload(content, "x.npz", minute(6)).repeated == 1
        assert service.intake.latest("M")[0].value == pytest.approx(10 / 2**0.5)


@pytest.mark.parametrize("seed", range(4))
def test_readings_in_any_order_end_with_the_same_findings(pumps, seed):
    frame = pump(hot=(40, 55))
    readings = singly(frame)
    for rows in np.array_split(np.random.default_rng(seed).permutation(len(readings)), 9):
        pumps.intake.take(readings[row] for row in rows)
    pumps.intake.settle(0)
    assert told(pumps)[-1][1] == pumps.model.diagnose(readings=frame).conclusion
    assert [cleared for _, _, cleared in spans(pumps)] == [None]


def test_an_imported_knowledge_base_goes_on_where_the_exported_one_stood(pumps, run, tmp_path):
    pumps.intake.submit(pump()[:40])
    run("kb", "export", tmp_path / "all.nq", "--kb", pumps.kb.path)
    run("kb", "import", tmp_path / "all.nq", "--kb", tmp_path / "new.kb")
    with Service(tmp_path / "new.kb") as service:
        assert service.intake.submit(pump()).repeated == 3 * 40
        assert told(service) == expected(service, pump())
