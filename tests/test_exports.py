"""Historian exports in every layout and format give the readings that were written into them."""

import gzip
import json
import math
import re
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
import rdflib
from models import FAN, M1, PREFIXES, chances

import ontodbn
from ontodbn import Export
from ontodbn.diagnosis.sensing import Sensing
from ontodbn.signals import reader
from ontodbn.signals.exports import grids
from ontodbn.signals.feeds import Feed
from ontodbn.signals.measurements import Measurement

NAN = math.nan
UNITS = {"CT1_VT101.PV": "mm/s", "CT1_TT102.PV": "°C", "CT1_RUN": ""}


def pieces(source, units, whole=False, labels=()):
    needed = [
        Measurement(name=tag, label=tag, key=tag, headings=(tag,), unit=unit, machine="", term=f"urn:{tag}", asset=None)
        for tag, unit in units.items()
    ]
    return list(reader.read_readings(source, needed, labels, whole))


def read(source, units=None, whole=False):
    """Each tag's readings by time: a number, the reason for a rejection, or None for a blank."""
    found = {}
    for piece in pieces(source, units or {"A": ""}, whole):
        for tag, series in piece.series.items():
            own = found.setdefault(tag, {})
            for k, (row, value) in enumerate(zip(np.arange(piece.count)[series.rows], series.values)):
                own[piece.time(row) or len(own)] = series.rejected.get(k) if math.isnan(value) else value
    return found


def values(source, units=None):
    return {tag: list(own.values()) for tag, own in read(source, units).items()}


@pytest.fixture
def table(write):
    return lambda text, **options: Export(write(text, "in.csv"), **options)


def test_the_historian_cases(shared):
    wide, long = (read(shared / f"cases/historian-{layout}.csv", UNITS) for layout in ("wide", "long"))
    at = [f"2026-03-14T08:0{minute}:00" for minute in range(4)]
    assert wide == {
        "CT1_VT101.PV": dict(zip(at, [3.1, "reads 'I/O Timeout'", 3.4, 7.9])),
        "CT1_TT102.PV": dict(zip(at, [71.4, "reads 'Bad'", None, 74])),
        "CT1_RUN": dict.fromkeys(at, 1),
    }
    assert long == {
        "CT1_VT101.PV": dict(zip(at, [3.1, "has the quality '0'", 3.4, 7.9])),
        "CT1_TT102.PV": {at[0]: 71.4, at[1]: "has the quality '0'", at[3]: 74},
        "CT1_RUN": {at[0]: 1},
    }


HOT = """:Oil a odb:Feature ; odb:unit "°C" .
    :Limit a odb:LimitDetector ; odb:detects :Hot ; odb:input :Oil ; odb:above 74 ."""


def test_a_timeout_is_unknown(model, table):
    result = model(M1 + HOT).diagnose(readings=table("time,Oil\n2026-03-14 08:00,I/O Timeout"))
    assert chances(result) == pytest.approx({"LowOil": 0.1})
    assert "reads 'I/O Timeout'" in result.unknown["Hot"]


@pytest.mark.parametrize(
    ("name", "tag", "time", "count"),
    [
        ("ahu/train.csv", "AHU: Supply Air Temperature", "Date", 10_080),
        ("skab/train/valve1_0.csv", "Volume Flow RateRMS", "datetime", 1147),
        ("nab_network/ec2_network_in_5abac7.csv", "value", "timestamp", 4730 - 11),
        ("fire/as_published/fire__smoldering_20260125_214551_1.csv", "smoke", None, 99),
    ],
)
def test_public_data_as_pandas_reads_it(shared, name, tag, time, count):
    frame = pd.read_csv(shared / "data" / name, sep=None, engine="python")
    column = frame[tag].set_axis([t.isoformat() for t in pd.to_datetime(frame[time])]) if time else frame[tag]
    found = read(shared / "data" / name, {tag: ""})[tag]
    assert (found, len(found), list(found)) == (column.to_dict(), count, sorted(found))


def test_recordings_end_to_end(shared):
    frame = pd.read_csv(path := shared / "data/fire/train.csv.gz")
    [piece] = pieces(path, {"co": ""}, True, ["label"])
    assert (list(piece.series["co"].values), list(piece.labels["label"])) == (list(frame.co), list(frame.label))
    with pytest.raises(ontodbn.ReadingsError, match="--time-column none"):
        read(path, {"co": ""})
    assert values(Export(path, time_column="none"), {"co": ""}) == {"co": list(frame.co)}


WIDE = pd.DataFrame({"time": pd.date_range("2026-03-14", periods=300, freq="h"), "A": np.arange(300) / 10, "B": 7})
LONG = WIDE.melt("time", var_name="tag")
EXPECTED = {tag: dict(zip(map(pd.Timestamp.isoformat, WIDE.time), WIDE[tag])) for tag in "AB"}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "quoted.csv": lambda frame, path: frame.assign(note='a "b",\nc').to_csv(path, index=False, quoting=1),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", decimal=",", date_format="%d.%m.%Y %H:%M"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "parquet": lambda frame, path: frame.set_index("time").astype({frame.columns[-1]: "float32"}).to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.fixture
def small_parts(monkeypatch):
    for module, name, size in [
        (grids, "BYTES_PER_PART", 900),
        (grids, "CELLS_PER_PART", 90),
        (grids, "BYTES_PER_TAG", 1),
        (grids, "CELLS_PER_TAG", 1),
        (reader, "FEWEST_ROWS", 1),
        (reader, "MOST_ROWS", 25),
    ]:
        monkeypatch.setattr(module, name, size)


@pytest.mark.parametrize("frame", [WIDE, LONG], ids=["wide", "long"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_formats(frame, suffix, tmp_path, small_parts):
    WRITERS[suffix](frame, path := tmp_path / f"in.{suffix}")
    (zipped := tmp_path / f"in.{suffix}.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert read(path, dict.fromkeys("AB", "")) == read(zipped, dict.fromkeys("AB", "")) == EXPECTED


@pytest.mark.parametrize("seed", range(8))
def test_any_order_gives_bounded_pieces_in_time_order(seed, small_parts, tmp_path):
    frame = (WIDE, LONG)[seed % 2]
    frame = [frame, frame[::-1], frame.sample(frac=1, random_state=seed), frame.sort_values("time")][seed // 2]
    outdated = frame[::40].assign(**{frame.columns[-1]: -1})
    pd.concat([outdated, frame]).to_csv(path := tmp_path / "in.csv", index=False)
    for source in (path, [outdated, frame], frame.to_dict("list")):
        found = pieces(source, units := dict.fromkeys("AB", ""))
        assert read(source, units) == read(source, units, whole=True) == EXPECTED
        assert all(0 < piece.count <= 25 and set(piece.series) == {"A", "B"} for piece in found)
        assert (np.diff(np.concatenate([piece.times for piece in found])) > 0).all()
        assert (np.diff([piece.progress for piece in found]) > 0).all() and found[-1].progress == 1


def test_a_long_table_of_many_tags_comes_in_pieces_with_many_readings_of_each(monkeypatch, tmp_path):
    monkeypatch.setattr(grids, "BYTES_PER_PART", 900)
    tags, times = [f"T{k}" for k in range(100)], pd.date_range("2026-03-14", periods=600, freq="min")
    frame = pd.DataFrame({"time": times.repeat(len(tags)), "tag": tags * len(times), "value": 1.0})
    frame.to_csv(path := tmp_path / "in.csv", index=False)
    assert [piece.count for piece in pieces(path, dict.fromkeys(tags, ""))] == [600]


def test_what_comes_late_in_a_file_counts_from_the_start(table, small_parts):
    rows = [f"{day:02}/02/2026 {hour}:00,A,1" for day in range(1, 14) for hour in range(24)]
    found = pieces(table("\n".join(["time,tag,value", *rows, "13/02/2026 23:30,B,2"])), dict.fromkeys("AB", ""))
    assert (found[0].time(0), len(found[0].series["B"].values)) == ("2026-02-01T00:00:00", 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (text, "2026-03-14T20:05:00")
            for text in [
                "2026/03/14 20:05",
                "14.03.2026 20:05:00",
                "3/14/2026 8:05 PM",
                "14/03/26 20:05",
                "14-Mar-26 20:05:00.000",
                "March 14, 2026 8:05:00 pm",
                "Sat, 14 Mar 2026 20:05",
                "20260314200500",
                "20260314T200500",
                "46095.836806",
                "2026年3月14日 20:05",
                "14MAR2026 20:05",
                "2026-03-14 20:05:00,000",
            ]
        ],
        *[
            (text, "2026-03-14T20:05:00+00:00")
            for text in [
                "2026-03-14T21:05:00+01:00",
                "2026-03-14 20:05:00 UTC",
                "14.03.2026 14:35 -0530",
                "1773518700",
                "1773518700000",
                "1773518700000000000",
                "1773518700.0",
            ]
        ],
        ("1773518700.25", "2026-03-14T20:05:00.250000+00:00"),
        ("3/14/2026 12:00 AM", "2026-03-14T00:00:00"),
        ("20260314", "2026-03-14T00:00:00"),
    ],
)
def test_times(table, text, expected):
    assert read(table(f'time,A\n"{text}",1')) == {"A": {expected: 1}}


@pytest.mark.parametrize(
    ("stated", "wanted", "value", "expected"),
    [
        ("degF", "°C", 165.2, 74),
        ("Deg F", "°C", 32, 0),
        ("F", "C", -40, -40),
        ("K", "℃", 300, 26.85),
        ("DEGC", "°C", 5, 5),
        ("ips", "mm/s", 1, 25.4),
        ("MM/S", "mm/s", 3, 3),
        ("mils", "µm", 2, 50.8),
        ("g", "m/s²", 1, 9.80665),
        ("RPM", "Hz", 1500, 25),
        ("m3/h", "l/min", 6, 100),
        ("cfm", "m³/h", 1, 1.69901079552),
        ("KPA", "bar", 250, 2.5),
        ("mW", "MW", 1e9, 1),
        ("barg", "bar(a)", 2, 3.01325),
        ("kPa abs", "barg", 101.325, 0),
        ("psig", "barg", 100, 6.894757293168),
        ("widgets", "", 3, 3),
    ],
)
def test_units(table, stated, wanted, value, expected):
    for source in (
        f"A [{stated}]\n{value}",
        f"time,A\n,{stated}\n2026-03-14,{value}",
        f"Units,{stated}\ntime,A\n2026-03-14,{value}",
        f"time,A\nDescription,Oil sump\nUnit,{stated}\n\n2026-03-14,{value}",
        f"time,tag,value,unit\n2026-03-14,a,{value},{stated}",
    ):
        assert values(table(source), {"A": wanted}) == {"A": [pytest.approx(expected, rel=1e-9)]}


def test_a_conversion_does_not_pass_a_limit_by_rounding(table):
    assert values(table("A\n°F\n165.2\n32"), {"A": "°C"}) == {"A": [74, 0]}


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("A Quality", "192", "0"),
        ("A.quality", "216", "64"),
        ("A_Status", "Good", "Uncertain"),
        ("A (Quality)", "GoodLocalOverride", "BadCommunicationError"),
        ("A.StatusCode", "0", "0x80050000"),
        ("Quality", "Good", "Bad"),
    ],
)
def test_quality(table, heading, good, bad):
    text = f"time,A,{heading}\n2026-03-14,1,{good}\n2026-03-15,2,{bad}\n2026-03-16,3,"
    assert values(table(text)) == {"A": [1, f"has the quality '{bad}'", 3]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A\nON\noff\nRunning\nFALSE\n", {"A": [1, 0, 1, 0]}),
        ('A\n"1,234.5"\n"2,000"\n−3\n', {"A": [1234.5, 2000, -3]}),
        ("A;x\n1.234,5;\n2.000;\n3 000,5;\n", {"A": [1234.5, 2000, 3000.5]}),
        ("A,Quality,B,Quality\n1,Good,2,Bad\n", {"A": [1], "B": ["has the quality 'Bad'"]}),
        ("time,A,time,B\n2026-03-15,1,2026-03-14,2\n2026-03-14,3,,\n", {"A": [3, 1], "B": [2]}),
        ("time_s,node,value\n0.5,A,True\n0.25,A,False\n", {"A": [0, 1]}),
        ("tag,value\rA,1\rB,2\r", {"A": [1], "B": [2]}),
        ('{"A": 1}\n\n{"B": true, "A": "Bad"}\n', {"A": [1, "reads 'Bad'"], "B": [None, 1]}),
        ("time,A\n2026-03-14,1\n2026-03-15,2\nTotal,3", {"A": [1, 2]}),
        ("row,A\n1,1\n2,2\nAverage,1.5", {"A": [1, 2]}),
        ("time,tag,value\n,,mm\n1773518700,A,1\nMax,,1", {"A": [1]}),
        ("name,A,result\nB,1,2", {"A": [1]}),
        ("A,B,note\n1,2\n,,x\n,,\n", {"A": [1, None], "B": [2, None]}),
    ],
)
def test_cells_and_layouts(table, text, expected):
    assert values(table(text), dict.fromkeys("AB", "")) == expected


@pytest.mark.parametrize(
    ("text", "message", "option", "oil"),
    [
        ("time,Oil\n01/02/2026,80\n02/01/2026,70", "ambiguous.*'01/02/2026'", "--date-order=dmy", 80),
        ("time,Oil\n01/02/2026,80\n02/01/2026,70", "ambiguous", "--date-order=mdy", 70),
        ("Oil [Grad]\n80", "'Grad', which cannot be converted to the model's °C", "--unit=oil=degC", 80),
        ("Oil [qux]\n176", "'qux', which is unknown", "--unit=Oil=degF", 80),
        ("Oil\tx\n70,000\t1", "thousands or decimals", "--decimal=comma", 70),
        ("time,at,Oil\nearly,2026-03-15,80\nlate,soon,70", "row 1 has the time 'early'", "--time-column=none", 70),
    ],
)
def test_a_message_names_the_option_that_settles_it(write, run, text, message, option, oil):
    files = write(M1 + HOT), "--readings", write(text, "in.csv")
    assert re.search(f"in.csv: .*{message}.*{option.split('=')[0]}", run("monitor", *files, status=1).output)
    result = json.loads(run("diagnose", *files, option, "--json").stdout)
    assert result["faults"][0]["probability"] == pytest.approx(0.642857 if oil > 74 else 0.021739, abs=1e-6)


def test_other_options(table, tmp_path):
    assert values(table("tag,value,quality\nA,1,0", good_quality=[0])) == {"A": [1]}
    with pd.ExcelWriter(path := tmp_path / "in.xlsx") as workbook:
        for k in (1, 2):
            pd.DataFrame({"A": [k]}).to_excel(workbook, sheet_name=f"Week {k}", index=False)
    with pytest.raises(ontodbn.ReadingsError, match="--sheet"):
        read(path)
    assert values(Export(path, sheet="week 2")) == {"A": [2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"A [psig]\n1", "gauge or absolute"),
        (b"A [9**9**9**9]\n1", "is unknown"),
        (b"time,tag,value\n2026-03-14,Z,1", "no tag is one that the model reads"),
        (b"time,A\n2026-03-14,1\n,2", "row 2 has no time"),
        (b'A,B\n1,"2\n3,4', "check its quotes"),
        (b'{"A": 1}\n[2]', "line 2 is not a JSON object"),
        (gzip.compress(b"A\n1")[:-6], "not a readable table"),
        (b"PAR1 and no more", "not a readable table"),
        ("A\n1".encode("utf-16"), "UTF-8"),
        (b"", "no column"),
    ],
)
def test_refused(tmp_path, content, message):
    (path := tmp_path / "in.csv").write_bytes(content)
    with pytest.raises(ontodbn.ReadingsError, match=message):
        read(path, {"A": "bar"})


def test_sosa_observations(model, tmp_path):
    plant = model(
        M1
        + HOT.replace("a odb:Feature ;", "a odb:Feature ; odb:appliesTo :Box ;")
        + ':Box a odb:Equipment . :Probe a odb:Sensor ; odb:tag "T1" ; sosa:observes :Oil ; sosa:isHostedBy :Box .'
    )
    text = f"""{PREFIXES} @prefix qudt: <http://qudt.org/schema/qudt/> .
        [] sosa:observedProperty :Oil ; sosa:hasFeatureOfInterest :Box ; sosa:resultTime "2026-03-14T08:02:00Z" ;
           sosa:hasResult [ qudt:numericValue 165.2 ; qudt:unit <http://qudt.org/vocab/unit/DEG_F> ] .
        [] sosa:madeBySensor :T1 ; sosa:hasSimpleResult "353.15 K" ; sosa:resultTime "2026-03-14T09:00:00Z" ;
           sosa:phenomenonTime [ <http://www.w3.org/2006/time#inXSDDateTimeStamp> "2026-03-14T09:01:00+01:00" ] .
        [] sosa:madeBySensor :Probe ; sosa:hasSimpleResult 70 ; sosa:resultTime "2026-03-14T08:00:00Z" .
        [] sosa:observedProperty :Oil ; sosa:hasFeatureOfInterest :Other ; sosa:hasSimpleResult 99 ;
           sosa:resultTime "2026-03-14T08:03:00Z" ."""
    graph = rdflib.Graph().parse(data=text)
    for name, syntax in (("in.ttl", "turtle"), ("in.rdf", "xml"), ("in.jsonld", "json-ld")):
        graph.serialize(tmp_path / name, syntax)
    for source in (graph, *tmp_path.glob("in.*")):
        found = [chances(each)["LowOil"] for each in plant.diagnose_rows(source)]
        assert found == pytest.approx([0.021739, 0.642857, 0.021739], abs=1e-6)


def test_a_plain_file_needs_neither_pandas_nor_pint():
    code = "import sys, ontodbn; ontodbn.load(sys.argv[1]).diagnose(readings=sys.argv[2]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, FAN, FAN / "unbalance.csv"], text=True)
    assert {"pandas", "pint"}.isdisjoint(loaded.split())


def test_judged_pieces_are_freed_without_the_garbage_collector(small_parts):
    feed = Feed(ontodbn.load(FAN).compiled.detectors)
    judged = [weakref.ref(Sensing(stretch, feed.detectors).stretch) for stretch in feed.read(FAN / "thermal-bow.csv")]
    assert len(judged) > 1 and not any(each() for each in judged)
