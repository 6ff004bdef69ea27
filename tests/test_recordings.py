"""Every way to give a recording yields the same figure, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from models import ROOT
from scipy.io import savemat, wavfile

import ontodbn
from ontodbn import Recording

RATE = 8000
TIMES = np.arange(RATE) / RATE
SINE = np.sin(2 * np.pi * 25 * TIMES) * 2**0.5  # an RMS of 1, at 1500 rpm
MODEL = """
    :M a odb:Equipment .
    :A a odb:Waveform ; odb:appliesTo :M ; odb:unit "g" ; odb:tag "DE" .
    :F a odb:Feature ; odb:derivedFrom :A ; odb:statistic odb:OrderRms ; odb:order 1 .
    :S a odb:Symptom ; odb:appliesTo :M ; odb:hasPriorPr 0.1 .
    :D a odb:LimitDetector ; odb:detects :S ; odb:input :F ; odb:above 2.5 .
"""
HEAT = """
    :T a odb:Feature ; odb:appliesTo :M .
    :Hot a odb:Symptom ; odb:appliesTo :M ; odb:hasPriorPr 0.1 .
    :E a odb:LimitDetector ; odb:detects :Hot ; odb:input :T ; odb:above 70 .
"""


def level(result):
    return None if "M.S" in result.unknown else round(result.finding("M.S").graphs[0][1].value, 3)


def text(head, row):
    return lambda path: path.write_text(head + "".join(row(t, a) for t, a in zip(TIMES, SINE)), "utf-8")


WRITERS = {
    "a.npz": lambda path: np.savez(path, de=SINE, FS=RATE),
    "a.mat": lambda path: savemat(path, {"X1_DE_time": SINE[:, None], "X1_FE_time": 0 * SINE, "fs": RATE}),
    "struct.mat": lambda path: savemat(path, {"bearing": {"DE": SINE, "sr": RATE}}),
    "float.wav": lambda path: wavfile.write(path, RATE, SINE.astype("f4")),
    "whole.WAV": lambda path: wavfile.write(path, RATE, np.rint(np.c_[SINE, 0 * SINE] * 2**14).astype("i2")),
    "bare.csv": text("", lambda t, a: f"{t + 0.007:.6f}, {a:.6f}\n"),
    "headed.csv": text("\ufeffRig 4\n\nTime (ms),de\nms,g\n", lambda t, a: f"{t * 1000},{a}\r\n"),
    "german.csv": text("time;DE\n", lambda t, a: f"{t:.6f};{a:.6f}\n\n".replace(".", ",")),
    "tabs.tsv": text("DE\tfs\n", lambda t, a: f"{a}\t{RATE}\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(model, tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert level(model(MODEL + ":A odb:shaftSpeed 1500 ; odb:fullScale 2 .").diagnose(readings=tmp_path / name)) == 1


def test_a_lone_column_has_no_separator_so_its_commas_are_decimal(model, tmp_path):
    text("DE\n", lambda t, a: f"{a:.6f}\n".replace(".", ","))(tmp_path / "a.csv")
    assert level(model(MODEL).diagnose(readings=Recording(tmp_path / "a.csv", RATE, 1500))) == 1


def test_a_wav_file_has_no_unit_of_its_own(model, tmp_path):
    WRITERS["whole.WAV"](path := tmp_path / "a.wav")
    assert "odb:fullScale" in model(MODEL).diagnose(readings=Recording(path, rpm=1500)).unknown["M.S"]


def test_an_option_comes_before_the_file_and_that_before_the_model(model):
    right, wrong = (model(MODEL + f":A odb:sampleRate {r} ; odb:shaftSpeed {s} .") for r, s in ((RATE, 1500), (5, 9)))
    assert level(right.diagnose(readings=SINE)) == 1
    assert level(wrong.diagnose(readings=pd.DataFrame({"DE": SINE, "t": TIMES, "rpm": 1500}))) == 1
    assert level(wrong.diagnose(readings=Recording({"DE": SINE, "fs": 7, "rpm": 7}, RATE, 1500))) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"DE": SINE}, "no sample rate.*--sample-rate"),
        ({"DE": SINE, "fs": RATE}, "no shaft speed.*--rpm"),
        (Recording(SINE, -1), "sample rate -1"),
        (Recording(SINE, RATE, np.nan), "speed is nan"),
        ({"DE": SINE, "time": TIMES + (TIMES > 0.5)}, "not evenly spaced"),
        ({"DE": np.c_[SINE, SINE]}, "not one row of numbers"),
        ({"DE": SINE, "A": SINE}, "could each be DE"),
        ({"Accel": SINE, "rpm": 1500 + 0 * SINE}, "no recording.*with DE in it"),
        (ontodbn.Export({"DE": SINE}, units={"de": "m/s²"}), "only the model gives"),
        ("missing.npz", "cannot be read"),
    ],
)
def test_messages(model, source, message):
    with pytest.raises(ontodbn.ReadingsError, match=message):
        model(MODEL).diagnose(readings=source)


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.wav"])
def test_damaged_files(model, write, name):
    with pytest.raises(ontodbn.ReadingsError, match="not a readable recording"):
        model(MODEL).diagnose(readings=write("no recording", name))


@pytest.fixture
def files(tmp_path):
    for size in (1, 2, 3):
        np.savez(tmp_path / f"{size}.npz", DE=size * SINE, fs=RATE)
    return [tmp_path / f"{size}.npz" for size in (1, 2, 3)]


def test_recordings_are_rows_for_windows_and_the_monitor(write, run, files):
    mean = ":G a odb:Feature ; odb:derivedFrom :F ; odb:statistic odb:Mean ; odb:window 2 ."
    path = write(MODEL.replace("odb:input :F", "odb:input :G") + mean + HEAT)
    results = list(ontodbn.load(path).diagnose_rows([Recording(file, rpm=1500) for file in files + files[2:]]))
    assert [each.finding("M.S").state for each in results[1::2]] == ["absent", "present"]
    assert list(results[-1].unknown) == ["M.Hot"]
    options = [word for file in (*files, files[2]) for word in ("--readings", file)]
    assert "Flagged: S on M is present" in run("monitor", path, *options, "--rpm", 1500).stdout


def test_a_table_lists_recordings_and_gives_their_speed(model, write, files):
    rows = zip((20, 30, 80, 90, 20), ("", "1.npz", "", "3.npz", "2.npz"), (0, 1500, 0, 1500, 0))
    table = write(
        "time,T,file,N\n" + "".join(f"2024-01-0{k + 1},{t},{f},{n}\n" for k, (t, f, n) in enumerate(rows)), "t.csv"
    )
    results = list(
        model(MODEL + HEAT + ":A odb:shaftSpeed :N . :N a odb:Feature ; odb:appliesTo :M .").diagnose_rows(table)
    )
    assert [level(each) for each in results] == [None, 1, 1, 3, None]
    assert [each.finding("M.Hot").abnormal for each in results] == [False, False, True, True, False]
    assert results[3].time == "2024-01-04T00:00:00"


def test_recordings_beside_a_table(model, files):
    both, table = model(MODEL + HEAT), {"T": [20, 30, 80], "rpm": [1500] * 3}
    assert [level(each) for each in both.diagnose_rows([table, *files])] == [1, 2, 3]
    assert [level(each) for each in both.diagnose_rows([files[1], table])] == [None, None, 2]
    assert level(both.diagnose(readings=[ontodbn.Export(each, decimal="point") for each in (files[1], table)])) == 2
    assert list(both.diagnose(readings=table).unknown) == ["M.S"]
    with pytest.raises(ontodbn.ReadingsError, match="2 recordings cannot be matched to 3 rows"):
        both.diagnose(readings=[table, *files[:2]])


@pytest.mark.parametrize(
    ("example", "data", "fault"),
    [("motor-bearing", "cwru", "Bearing.InnerRaceDefect"), ("pump-vibration", "vbl_pump", "Pump.Unbalance")],
)
def test_files_as_published(shared, example, data, fault):
    [file] = (shared / "data" / data / "as_published").iterdir()
    assert ontodbn.load(ROOT / "examples" / example).diagnose(readings=file).hypotheses[0].faults == (fault,)
