"""Sheets become models. Expected numbers are closed forms of the mapping in docs/importing.md."""

import math
import re
import shlex
import zipfile
from itertools import combinations

import numpy as np
import openpyxl
import pytest
from models import FAN, ROOT, chances

import ontodbn
from ontodbn import TableError, importing, tables
from ontodbn.importing.panels import disagreement

FMEA = """Item,Failure mode,Cause,Local effect,End effect,Severity,Occurrence,Detection method,Detection,Action
Pump,Leak,Worn seal,Puddle,Low flow,4,5,Daily round,3,Replace the seal
,,Loose bolts,,,,2,,,
,Blockage,,,Low flow,6,7,None,9,
Motor,Stall,,Hot; Hum,Low flow,8,3,,,
"""
REGISTER = """Asset,Description,Type,Parent,Fed by,Tags,Criticality
P-1,Feed pump,Pump,Works,,Flow=FT1; Pressure=PT1,A
M-1,,Motor,p1,,Current=IT1,
P-2,,Pump,Works,P-1,Flow=FT2,B
M-2,,Motor,P-2,,,
"""


@pytest.fixture
def imported(write, tmp_path):
    """Import a sheet beside some models, and return the file."""

    def imported(what, text, *models, **options):
        getattr(importing, what)(write(text, f"{what}.csv"), *models, **options).save(tmp_path / f"{what}.ttl", True)
        return tmp_path / f"{what}.ttl"

    return imported


def present(files, name, given=None):
    return ontodbn.load(files).network.posteriors(given or {})[name]["present"]


def statements(turtle):
    return re.sub(r"^#.*\n|^<.*> a owl:Ontology|Row \d+", "", turtle, flags=re.MULTILINE)


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    for area in merged:
        sheet.merge_cells(area)
    book.save(path)
    return path


def test_ranks_become_assumed_probabilities(imported):
    file = imported("fmea", FMEA)
    assert present(file, "Pump.Leak") == pytest.approx(1 - 0.99 * 0.998, rel=1e-5)
    assert present(file, "Pump.Blockage") == pytest.approx(0.035)
    assert present(file, "System.FlaggedByDailyRound", {"Pump.Leak": "present"}) == pytest.approx(1 - 0.1 * 0.9995)
    text = file.read_text()
    assert len(re.findall("odb:hasPriorPr|odb:hasCondPr", text)) == text.count("odb:basis odb:Assumed")
    for fact in ("odb:fixes :Leak", "odb:reveals :FlaggedByDailyRound", "odb:inCategory :Severity8"):
        assert fact in text


def test_the_mapping_and_scale_are_replaceable(imported, write):
    mapping = write("what,rank,probability\noccurrence,7,0.5\noccurrence,seldom,4%", "mapping.csv")
    file = imported("fmea", FMEA.replace("8,3", "8,Seldom"), mapping=mapping)
    assert [present(file, "Pump.Blockage"), present(file, "Motor.Stall")] == pytest.approx([0.5, 0.04])
    for heading, options in (("O (1-5)", {}), ("O", {"scale": 5})):
        file = imported("fmea", f"Mode,Effect,{heading}\nLeak,Wet,5 - frequent\nJam,Stop,3", **options)
        assert [present(file, "System.Leak"), present(file, "System.Jam")] == pytest.approx([0.2, 0.0002**0.5], 1e-5)


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        ("Failure rate (per 10^6 h)", 50),
        ("Failure rate (1/h)", "5E-05"),
        ("Failure rate per year", 0.438),
        ("λ (FIT)", 50_000),
        ("MTBF [hours]", 20_000),
    ],
)
def test_rates_become_priors_through_an_exposure(imported, heading, value):
    rows = f"Pump,Leak,Wear,Wet,{value},60%\n,,Age,,{value},60%\n,Jam,,Stop,,40%"
    file = imported("fmea", f"Item,Mode,Cause,Effect,{heading},Mode ratio\n{rows}", exposure=1000)
    assert present(file, "Pump.Leak") == pytest.approx(1 - math.exp(-0.03), rel=1e-5)
    assert present(file, "Pump.Jam") == pytest.approx(1 - math.exp(-0.02), rel=1e-5)
    assert "odb:basis odb:FailureRate" in file.read_text()


@pytest.mark.parametrize(("heading", "value"), [("Probability", "0.05"), ("O", "5%"), ("Probability (%)", "5")])
def test_probabilities_are_taken_as_they_are(imported, heading, value):
    assert present(imported("fmea", f"Mode,Effect,{heading}\nLeak,Wet,{value}"), "System.Leak") == pytest.approx(0.05)


def test_shared_and_circular_causes(imported):
    file = imported("fmea", "Mode,Cause,Effect,O\nA,Dirt,X,5\nB,Dirt,Y,7\nC,D,X,1\nD,C,Y,1")
    assert [present(file, "System.A"), present(file, "System.B")] == pytest.approx([0.01, 0.035], rel=1e-5)
    assert "Row 5: the cause C would close a loop" in file.read_text()


def test_a_matrix_of_alarms(imported):
    file = imported("fmea", "Problem,Low alarm,High alarm\nLeak,80,0\nJam,1,x")
    assert present(file, "System.LowAlarm", {"System.Leak": "absent", "System.Jam": "present"}) == pytest.approx(
        1 - 0.99 * 0.9995
    )


def test_a_workbook_as_people_keep_it(write, tmp_path):
    header, *rows = [line.split(",") for line in FMEA.replace("Failure mode", "Potential Failiure Mode").splitlines()]
    rows = [[None, *(int(cell) if cell.isdigit() else cell or None for cell in row), "=G9*H9"] for row in rows]
    lines = [["FMEA"], *[[]] * 11, [None, *header, "RPN"], *rows[:3], [], [None, *header, "RPN"], rows[3]]
    result = importing.fmea(workbook(tmp_path / "in.xlsx", lines, ["A1:K1", "B14:B16"]))
    assert statements(result.turtle) == statements(importing.fmea(write(FMEA, "in.csv")).turtle)
    assert any(remark.startswith("Not read: RPN") for remark in result.remarks)


def test_merged_cells_count_in_each_row(tmp_path):
    path = workbook(tmp_path / "in.xlsx", [["Mode", "Effect"], ["Leak", "Stop"], ["Jam"]], ["B2:B3"])
    assert list(tables.read_table(path, lambda cells: "Mode" in cells).rows())[1] == (3, ["Jam", "Stop"])


def test_readings_from_a_workbook(tmp_path):
    fan, lines = ontodbn.load(FAN), (FAN / "unbalance.csv").read_text().splitlines()
    path = workbook(tmp_path / "in.xlsx", [line.split(",") for line in lines])
    assert chances(fan.diagnose(readings=path)) == chances(fan.diagnose(readings=FAN / "unbalance.csv"))


def test_workbooks_past_the_limits_or_damaged(tmp_path, monkeypatch):
    path = workbook(tmp_path / "in.xlsx", [["Mode", "Effect"]] * 100)
    for limit, message in (("MOST_CELLS", "over 100 cells"), ("LARGEST_WORKBOOK", "unpacks to over")):
        monkeypatch.setattr(tables, limit, 100)
        with pytest.raises(TableError, match=message):
            importing.fmea(path)
    zipfile.ZipFile(path, "w").close()
    path.write_bytes(b"PK\x03\x04" + path.read_bytes())
    with pytest.raises(TableError, match="not a readable table"):
        importing.fmea(path)


def test_no_row_is_dropped_silently(write):
    remarks = importing.fmea(write(FMEA + "Valve,,,,Low flow,,,,,\n,To do,,,,,,,,", "in.csv")).remarks
    assert [remark[-6:] for remark in remarks if remark.startswith("Left out")] == ["row 6.", "row 7."]


def test_text_stays_text(imported):
    file = imported("fmea", 'Item,Mode,Effect\nНасос,"Течь "" .\n:x a :y",T > 90\n,漏れ,T < 90')
    names = {"Насос.ТечьXY", "Насос.漏れ", "System.TAbove90", "System.TBelow90"}
    assert set(ontodbn.load(file).network.index) == names


def test_a_register_and_an_fmea_fit_together(imported):
    register = imported("assets", REGISTER)
    files = [register, imported("fmea", FMEA, register)]
    assert [problem for problem in ontodbn.check(files) if problem.severity == "error"] == []
    stalled = {"M-1.Stall": "present"}
    assert present(files, "P-1.LowFlow", stalled) > 0.9
    assert present(files, "P-2.LowFlow", stalled) == pytest.approx(present(files, "P-2.LowFlow"))
    for fact in (":feeds :P-2", 'odb:tag "FT2" ; sosa:observes :Flow ; sosa:isHostedBy :P-2', ":Works a odb:Site"):
        assert fact in register.read_text()


def test_items_are_found_within_their_system(imported):
    register = imported("assets", "Tag,Type,Parent\nP,Pump,\nF,Blower,\nB1,Bush,P\nB2,Bush,F")
    sheet = "System,Item,Mode,Effect\nPumps,Bush,Wear,Noise\n,Seal,Leak,Noise\nCrane,Hook,Bent,Drop"
    file = imported("fmea", sheet, register)
    assert set(ontodbn.load(register, file).network.index) == {"B1.Wear", "P.SealLeak", "P.Noise"}
    assert "No asset is a Hook" in file.read_text()


def test_the_library_is_extended_and_not_repeated(imported):
    sheet = "Asset,Type,Parent\nP1,Centrifugal pump,\nB1,rolling bearing,P1"
    assert "library#" not in imported("assets", sheet, library=False).read_text()
    register = imported("assets", sheet)
    files = [register, imported("fmea", "Item,Mode,Local effect,O\nRolling bearing,Poor lubrication,Smoke,8", register)]
    assert present(files, "B1.PoorLubrication") == pytest.approx(0.06)
    assert set(ontodbn.load(files).network.index) - set(ontodbn.load(register).network.index) == {"B1.Smoke"}


@pytest.mark.parametrize(
    ("what", "text", "message"),
    [
        ("fmea", "Teil,Fehler\na,b", "--column mode=HEADING"),
        ("fmea", FMEA.replace("8,3", "8,often"), "row 5 has the occurrence 'often'"),
        ("fmea", FMEA.replace("8,3", "8,-3"), "row 5 has the occurrence '-3'"),
        ("fmea", FMEA.replace("Hot; Hum", "Hot,a,Hum,b,c"), "row 5 has more cells"),
        ("fmea", FMEA.replace("Puddle", '"Puddle'), "row 2 cannot be read"),
        ("fmea", "Mode,Effect,MTBF (h)\nLeak,Wet,100", "--exposure"),
        ("fmea", "Mode,Effect,Failure rate (per 1000 h)\nLeak,Wet,1", "--unit"),
        ("fmea", 'Mode,Effect,MTBF (h)\nLeak,Wet,"20,000"', "thousands or decimals"),
        ("fmea", "Mode,Effect,Probability (%)\nLeak,Wet,0.5", "a fraction or a percentage"),
        ("assets", "Asset,Type\n,Pump", "row 2 names no asset"),
        ("assets", REGISTER.replace(",p1,", ",P-11,"), "row 3 has the parent P-11, which has no row"),
        ("assets", REGISTER.replace("Works,P-1", "Works,P-3"), "row 4 has P-3 under Fed by"),
        ("assets", REGISTER.replace("FT2", "FT1"), "row 4 has the tag FT1, as P-1 does"),
        ("assets", REGISTER.replace("M-2", "P-2"), "row 5 gives P-2 another type than row 4"),
        ("panel", "Name,A,B\nX,0.1,maybe", "row 2: B answers 'maybe'"),
        ("panel", "Name,A,B\nX,30,40", "--scale"),
        ("panel", "X,0.1,0.2\nY,0.3,0.4", "row 1 is no header"),
    ],
)
def test_refused(imported, what, text, message):
    with pytest.raises(TableError, match=rf"{what}\.csv: .*{message}"):
        imported(what, text)


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("Level,,high,Medium,high,", {}, [0, 1 / 3, 2 / 3]),
        ("Level,,high,medium,high,", {"added_votes": 1}, [1 / 6, 2 / 6, 3 / 6]),
        ("level,,1,3,3,2", {}, [0.25, 0.25, 0.5]),
        ("Level,,1,4,7,10", {"scale": (1, 10)}, [0.25, 0.25, 0.5]),
        ("Level,,1,2,5,5", {"scale": (1, 5), "mean": True}, [0.375, 0.125, 0.5]),
        ("Level,low,0.1,0.3,,\n,high,50%,10%,,", {}, [0.2, 0.5, 0.3]),
        ("Grade,,3,3,3,1", {}, [0.75, 0, 0.25]),
        ("Wear,,0.1,30%,n/a,0.2", {}, [0.8, 0.2]),
        ("Wear,,yes,no,no,absent", {}, [0.75, 0.25]),
    ],
)
def test_panels(imported, write, rows, options, expected):
    name = re.match(r"\w+", rows)[0].title()
    states = {"Level": 'odb:states "low, medium, high"', "Grade": 'odb:states "high, medium, low"', "Wear": ""}[name]
    model = write(f":{name} a odb:Condition ; {states} .")
    file = imported("panel", f"Variable,State,A,B,C,D\n{rows}", model, **options)
    assert list(ontodbn.load(model, file).network.posteriors({})[name].values()) == pytest.approx(expected)
    assert "odb:disagreement" in file.read_text()


def test_disagreement_is_the_mean_distance_between_experts():
    opinions = np.random.default_rng(0).dirichlet([1, 1, 1], 7)
    assert disagreement(opinions) == pytest.approx(
        np.mean([abs(a - b).sum() / 2 for a, b in combinations(opinions, 2)])
    )


def test_columns_by_option_and_no_file_is_lost(run, write, tmp_path):
    sheet, out = write("Teil;Fehler;Folge\nPumpe;Leck;Pfütze", "in.csv"), write("# Mine", "out.ttl")
    command = ["import", "fmea", sheet, "-o", out, "--column", "mode=fehler", "--column", "effect=Folge"]
    assert "--force" in run(*command, status=1).output
    assert "Not read: Teil" in run(*command, "--force").output
    assert set(ontodbn.load(out).network.index) == {"System.Leck", "System.Pfütze"}


@pytest.mark.parametrize(
    ("name", "seen", "fault"),
    [
        ("datacentre_cooling_FMEA.xlsx", ["System.FanDoesNotStop"], "Fans.FailToStop"),
        ("ecvt_FMEA.csv", ["System.RPMReadsZeroPermanently"], "Magnet.MagnetDetachesFromFlywheel"),
        ("permocar_FMEA.xlsx", ["System.GPSTrackingLost"], "GPSSerialConverter.GPSSerialConverterHardwareFailiure"),
        ("ventilator_FMEA.xlsx", ["System.MotorAlarmSparta0Model", "System.NoPressure"], "System.MotorFailsDueToWear"),
    ],
)
def test_public_sheets(shared, tmp_path, name, seen, fault):
    importing.fmea(shared / "data/fmea" / name).save(file := tmp_path / "model.ttl")
    assert [problem for problem in ontodbn.check(file) if problem.severity == "error"] == []
    assert fault in ontodbn.load(file).diagnose(dict.fromkeys(seen, "present")).to_dict()["hypotheses"][0]["faults"]


def test_the_tutorial_shows_real_output(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, output = (ROOT / "docs/tutorial.md").read_text("utf-8"), ""
    for language, name, text in re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page, re.MULTILINE | re.DOTALL):
        if name:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        elif language == "sh":
            output = [run(*shlex.split(line)[1:]).stdout for line in text.splitlines()][-1]
        else:
            assert output.startswith(text)


def test_unlisted_parents_share_one_remark(write):
    remarks = importing.assets(write("Asset,Parent\nP-1,North works\nP-2,South works\n", "register.csv")).remarks
    assert "Parents without a row are taken to be sites: North works and South works." in remarks


def test_a_severity_is_one_category_however_its_number_is_written(write):
    turtle = importing.fmea(write("Failure mode;Effect;S\nLeak;Wet;5.0\nJam;Hot;5\nRub;Hum;5,0\n", "fmea.csv")).turtle
    assert re.findall(r"inCategory :(\w+)", turtle) == ["Severity5"] * 3
