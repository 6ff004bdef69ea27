"""Cases against repairs, late readings, time and changes of the model. All readings are simulated."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from click.testing import CliRunner
from servers import Visitor
from test_intake import PUMPS, minute, pump, singly

import ontodbn
from ontodbn.cli import main
from ontodbn.kb.events import dated
from ontodbn.kb.filing import dismiss_lapsed
from ontodbn.service import Service
from ontodbn.web.app import create_app

SLOW = PUMPS.replace("odb:window 4", "odb:window 20")
MONTH = pd.Timedelta(days=30)


@pytest.fixture
def serve(write, tmp_path):
    return lambda text=PUMPS: Service(tmp_path / "pumps.kb", [write(text)])


def close(service, after):
    with dated(datetime.fromisoformat(minute(after + 0.5))):
        service.kb.cases.close(1, "confirmed")


def cases(service):
    return [(each.status, each.since, each.cleared_at) for each in service.kb.cases.find("all", order="newest")[::-1]]


@pytest.mark.parametrize("how", ["file", "feed", "restart"])
@pytest.mark.parametrize("worked", [True, False])
def test_after_a_repair_only_new_readings_open_a_case(serve, how, worked):
    frame = pump(hot=(15, 100), rows=100)
    frame.iloc[50:, 2] = 60 if worked else 80
    with serve(SLOW) as service:
        service.intake.submit(frame[:50])
        close(service, after=49)
        if how == "feed":
            for reading in singly(frame[50:70]):
                service.intake.take([reading])
        elif how == "file":
            service.intake.submit(frame[50:53], conclude=True)
    with serve(SLOW) as service:
        service.intake.submit(frame[50:54], conclude=True)
        service.intake.submit(frame[54:])
        # The mean needs 10 of its 20 readings, and the delay two more.
        assert cases(service)[1:] == ([] if worked else [("open", minute(61), None)])


def test_readings_from_before_a_close_out_open_no_case(serve):
    with serve() as service:
        service.intake.submit(pump()[:28])
        close(service, after=34)
        service.intake.submit(pump()[28:33], conclude=True)
        assert [status for status, *_ in cases(service)] == ["closed"]


def test_an_old_episode_gets_its_own_case_and_ends_no_acknowledgement(serve):
    live = pump()[:30].shift(freq=MONTH)
    with serve() as service:
        service.intake.submit(live)
        service.silencing.acknowledge("A.Hot", "Seen.", datetime.now() + timedelta(days=1))
        before = service.kb.cases.get(1)
        service.intake.submit(pump())
        assert cases(service) == [("open", before.since, None), ("open", minute(24), minute(44))]
        assert service.kb.silences.count() == 1
        service.intake.submit(pump()[30:33].shift(freq=MONTH), conclude=True)
        assert service.kb.cases.get(1).observed_at == (live.index[0] + pd.Timedelta(minutes=32)).isoformat()


def test_an_old_episode_that_runs_on_is_the_beginning_of_the_live_case(serve):
    frame = pump(hot=(20, 100), rows=100).set_axis(pd.date_range("2026-01-01", periods=100, freq="h", name="time"))
    with serve() as service:
        service.intake.submit(frame[80:])
        service.intake.submit(frame[:80])
        assert [(each.number, each.since) for each in service.kb.cases.find()] == [(1, frame.index[24].isoformat())]


def test_a_cleared_case_that_nobody_takes_up_lapses(serve):
    def after(days):
        with dated(datetime.now(UTC) + timedelta(days=days)):
            dismiss_lapsed(service.kb.database)
        return sorted(each.asset for each in service.kb.cases.find())

    with serve(PUMPS + ":C a :Pump .") as service:
        for frame in pump("A"), pump("B"), pump("C")[:30]:
            service.intake.submit(frame)
        service.kb.cases.note(2, "Look at it next month.")
        assert (after(6), after(8)) == (["A", "B", "C"], ["B", "C"])
        assert service.kb.cases.get(1).outcome == "uninspected"
        service.kb.cases.reopen(1)
        assert after(30) == ["A", "B", "C"]


def test_a_case_outlives_its_asset(serve):
    with serve() as service:
        service.intake.submit(pump()[:30])
    with serve(PUMPS.replace(":A a :Pump .", "")) as service:
        visitor = Visitor(create_app(service).test_client())
        assert "no longer in the model" in visitor.read("/")
        assert not any("/assets/A" in visitor.read(path) for path in ("/", "/cases/1", "/cases/1/order"))


def test_an_interrupted_demo_leaves_no_half_of_a_plant(tmp_path, monkeypatch):
    def interrupt(service):
        raise KeyboardInterrupt

    monkeypatch.setattr("ontodbn.service.demo.simulate", interrupt)
    (folder := tmp_path / "kept").mkdir()
    CliRunner().invoke(main, ["demo", "--port", "0", "--kb", str(folder / "demo.kb")])
    assert not list(folder.iterdir())


@pytest.mark.parametrize("how", ["export", "backup"])
def test_a_moved_demo_gives_the_same_pages(demo, tmp_path, how):
    demo.silencing.mark_bad("Gearbox8.OilTemperature", "Loose.")
    demo.silencing.shelve("Shaft4.Climbing1x", "Known.", datetime.now() + timedelta(days=1))
    orders = "Work order,Asset,Description\n1,Fan8,Changed the oil\n"
    create_app(demo).test_client().post("/api/orders", data=orders, content_type="text/csv")
    if how == "backup":
        demo.kb.backup(tmp_path / "moved.kb")
    else:
        demo.kb.export_rdf(tmp_path / "demo.nq")
        ontodbn.KnowledgeBase(tmp_path / "moved.kb").import_rdf(tmp_path / "demo.nq")
    with Service(tmp_path / "moved.kb") as moved:
        before, after = (Visitor(create_app(each).test_client()) for each in (demo, moved))
        for path in [
            "/",
            "/?state=closed",
            "/assets/Fan8",
            "/assets/MakeUpBearing",
            "/cases/2",
            "/silenced",
            "/data",
            "/performance",
        ]:
            assert before.data(path) == after.data(path), path
        assert "Changed the oil" in after.read("/assets/Fan8")
