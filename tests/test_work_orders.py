"""Work-order exports. All the orders here are invented."""

from dataclasses import replace
from datetime import datetime

import pytest
from openpyxl import Workbook

from ontodbn import KnowledgeBase, TableError
from ontodbn.importing import work_orders
from ontodbn.kb import WorkOrder
from ontodbn.kb.orders import Tally

SEAL = WorkOrder(
    id="4001",
    asset="P-101",
    opened="2025-03-04T00:00:00",
    closed="2025-03-14T00:00:00",
    description="Seal leaks",
    cause="Dry running",
)
ROW = "4001,P-101,2025-03-04,2025-03-14,Seal leaks,Dry running\n"
PLAIN = "Work Order,Asset,Reported Date,Actual Finish,Description,Cause\n" + ROW


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "WONUM,ASSETNUM,REPORTDATE,ACTFINISH,DESCRIPTION,FR1CODE\n" + ROW,
        "工单号,设备编号,报修日期,完成日期,故障描述,故障原因\n"
        "4001,P-101,2025年3月4日,2025年3月14日,Seal leaks,Dry running",
        "\ufeffIW39\n\nOrder;Order Type;Equipment;Created on;Actual finish;Short text;Cause text\n"
        "4001;PM01;P-101;04.03.2025;14.03.2025;Seal leaks;Dry running\n;;;;;;\nTotal;;;;;1;\n",
        PLAIN.replace("2025-03-04", "3/4/25").replace("2025-03-14", "3/14/25 12:00 AM"),
        PLAIN.replace("2025-03-04", "45720").replace("2025-03-14", "45730"),
        PLAIN + PLAIN,
    ],
)
def test_spellings_of_one_order(write, text):
    assert work_orders(write(text, "orders.csv")).orders == [SEAL]


def test_the_next_best_column_fills_a_blank(write):
    text = "Order,Functional Loc.,Equipment,Malfunct. start,Created on,Description\n"
    text += "1,A-1,P1,13.01.2025,14.01.2025,Leak\n2,A-2,,00.00.0000,15.01.2025,Leak"
    orders = work_orders(write(text, "orders.csv"))
    assert [(order.asset, order.opened[:10]) for order in orders] == [("P1", "2025-01-13"), ("A-2", "2025-01-15")]


def test_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(PLAIN.splitlines()[0].split(","))
    book.active.append([4001, "P-101", datetime(2025, 3, 4), datetime(2025, 3, 14), "Seal leaks", "Dry running"])
    book.save(path := tmp_path / "orders.xlsx")
    assert work_orders(path).orders == [SEAL]


def test_rows_with_one_id_make_one_order(write):
    text = """Order,Equipment,Created on,Short text,Long text,Cause
        0007,P1,00.00.0000,Noisy,<div>Hot &amp; loud</div><!-- RICH TEXT -->,Wear
        ,,,,gap <b> 2 mm,
        7,P2,,Noisy,,Dirt"""
    notes = "Hot & loud\ngap <b> 2 mm\nP2"
    expected = WorkOrder(id="0007", asset="P1", description="Noisy", notes=notes, cause="Wear\nDirt")
    assert work_orders(write(text, "orders.csv")).orders == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("WO,Date,Description\n1,03/04/2025,Leak", "ambiguous in column Date.*--date-order dmy"),
        ("WO,Date,Description\n1,2025-03-04,Leak\n2,31/02/2025,Leak", "row 3 has the time '31/02/2025'"),
        ("WO,Date,Description\n1,2025-03-04,Leak\n2,soon,Leak", "row 3 has the time 'soon'"),
        ("WO,Date,Description\n1,7,Leak", "bare numbers"),
        ("WO,Asset,Description\n1,P1,Leak\n,P2,Noise", "row 3 has no work order's id"),
        ("WO,Description\n4.001E+11,Leak", "row 2 has the id 4.001E.11, which a spreadsheet has rounded"),
        ("Asset,Description\nP1,Leak", "--column id=HEADING"),
        ("WO,Asset\n1,P1", "no column describes the work"),
    ],
)
def test_bad_exports(write, text, message):
    with pytest.raises(TableError, match=message):
        work_orders(write(text, "orders.csv"))


def test_an_order_counts_once(tmp_path):
    orders = KnowledgeBase(tmp_path / "plant.kb").orders
    assert orders.add([SEAL]) == Tally(1, 0, 0)
    assert orders.add([SEAL]) == Tally(0, 0, 1)
    north, south = replace(SEAL, id="004001", site="North"), replace(SEAL, site="South")
    assert orders.add([north, south]) == Tally(1, 1, 0)
    assert orders.all() == [north, south]


@pytest.mark.parametrize(("name", "new"), [("4,001", 0), ("4 001", 0), ("4001.0", 0), ("４００１", 0), ("400.1", 1)])
def test_spellings_of_an_id(tmp_path, name, new):
    assert KnowledgeBase(tmp_path / "plant.kb").orders.add([SEAL, replace(SEAL, id=name)]).new == 1 + new


def test_the_command_and_the_api(write, run, service, client):
    path = write("Job,Date,What\n1,03/04/2025,Seal leaks", "orders.csv")
    options = "--column", "id=Job", "--column", "description=What", "--date-order", "mdy"
    assert "1 new" in run("import", "orders", path, "--kb", service.kb.path, *options).stdout
    answer = client.post("/api/orders?columns=id=Job,description=What&date_order=dmy", data=path.read_bytes())
    assert answer.json["changed"] == 1
    assert service.kb.orders.all() == [WorkOrder(id="1", opened="2025-04-03T00:00:00", description="Seal leaks")]
    assert client.post("/api/orders", data=b"\xff").status_code == 422
