"""Every public network loads with the right numbers or is refused by node name, and answers as the references do."""

import gzip
import json
import math
import re
from functools import cache
from itertools import permutations, product

import numpy as np
import pytest
from models import ROOT

import ontodbn
from ontodbn.bayes import NoisyMax

FOLDER = ROOT.parent / "shared/networks"
BIF = [
    *("asia", "child", "alarm", "insurance", "hailfinder", "hepar2", "win95pts", "andes", "pathfinder", "water"),
    *("pigs", "munin1", "munin", "link", "diabetes", "barley", "mildew", "hydraulicsystem", "inverters"),
    *("windturbine", "gasifier", "BOPfailure1", "dragline", "engines"),
]
PROMEDUS = {"noisy_or/Promedus_11.uai": -21.424564, "noisy_or/Promedus_24.uai": -14.051126}
PROMEDUS |= {"noisy_or/Promedus_30.uai": -53.745917}
GAUSSIAN = ["gaussian/arth150.json", "gaussian/ecoli70.json", "gaussian/magic-niab.json"]
REFUSED = {
    "hugin/WasteIncinerator.net": "(?s)E is a continuous node.*D is a continuous node",
    "netica/CostOfTesting.dne": "(?s)Test is a decision node.*is a utility node",
    "netica/Thermostat_A.dnet": "G is a node of a dynamic network",
    "xdsl/Table_15.06.xdsl": "(?s)Site_Choice is a decision node.*Direct_Parking is a utility node",
    "xmlbif/carpo.bifxml": "N5 has the probabilities 0 and 0 in the row for N143 = 1, N187 = 1",
}
BY_AGRUM = ["hugin/car_ts.net", "hugin/printer_ts.net", "xmlbif/alarm.bifxml"]
BY_PGMPY = ["xmlbif/dog-problem.xml", "xmlbif/aima-alarm.xml", "xdsl/CancerOR2_CPT.xdsl"]
IN_FILE_ORDER = ["hugin/powerplant.net", "netica/ALARM.dnet", "netica/Car_Diagnosis_2.dnet", "netica/IRT5.dne"]
IN_FILE_ORDER += ["uai/water.uai", "uai/dw-nopr.uai"]
WITH_GATES = ["xdsl/CancerMAX.xdsl", "xdsl/NoisyAND.xdsl", "xdsl/bdsn_fmeca.xdsl", "xdsl/bdsn_fmeca_2025-09-17.xdsl"]
SINGLY = ["hugin/win95pts.net", "uai/win95pts.uai", "xdsl/CancerOR2.xdsl", "netica/Asia.dnet", "uai/ChestClinic.uai"]
SINGLY += ["xdsl/AsiaDiagnosis.xdsl", "xdsl/Animals.xdsl", "hugin/headache_ici_oobn.net"]
OTHERS = [*BY_AGRUM, *BY_PGMPY, *IN_FILE_ORDER, *WITH_GATES, *SINGLY]

pytestmark = pytest.mark.usefixtures("shared")


@cache
def network(file):
    return ontodbn.load(FOLDER / file).network


def cases(name):
    return json.loads((FOLDER / f"answers/{name}.json").read_text("utf-8"))["cases"]


def marginals(net, evidence=None):
    return [list(states.values()) for states in net.posteriors(evidence).values()]


def log_joint(net, states):
    places = {name: net[name].states.index(state) for name, state in states.items()}
    cells = [v.distribution.table()[tuple(places[each] for each in (*v.parents, v.name))] for v in net.variables]
    return sum(map(math.log, cells))


def test_no_file_is_left_untested():
    files = {file.relative_to(FOLDER).as_posix() for file in FOLDER.glob("*/*") if file.parent.name != "answers"}
    networks = {file for file in files if not file.endswith((".evid", ".MAR", ".PR", ".MAP"))}
    assert networks == {*(f"bif/{name}.bif.gz" for name in BIF), *PROMEDUS, *GAUSSIAN, *REFUSED, *OTHERS}


@pytest.mark.parametrize("name", BIF)
def test_posteriors_and_evidence(name):
    net = network(f"bif/{name}.bif.gz")
    for case in cases(name):
        if case["marginals"] is not None:
            posteriors = net.posteriors(case["evidence"])
            assert posteriors.log_evidence == pytest.approx(case["log_p_evidence"], abs=1e-9)
            assert net.log_evidence(case["evidence"]) == pytest.approx(case["log_p_evidence"], abs=1e-9)
            for node, expected in case["marginals"].items():
                assert list(posteriors[node].values()) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", BIF)
def test_most_probable_explanations(name):
    net = network(f"bif/{name}.bif.gz")
    for case in cases(name):
        best = net.mpe(case["evidence"])
        assert best.log_joint == pytest.approx(case["mpe"]["log_joint"], abs=1e-6)
        assert log_joint(net, {**best.states, **case["evidence"]}) == pytest.approx(best.log_joint, abs=1e-9)


@pytest.mark.parametrize("name", BIF)
def test_marginal_map(name):
    net = network(f"bif/{name}.bif.gz")
    for case in cases(name):
        if case["map"] is not None:
            found = [each.probability for each in net.map(case["evidence"], case["map"]["nodes"], top=5)]
            assert found == pytest.approx([each["posterior"] for each in case["map"]["top"]], abs=1e-9)


@pytest.mark.parametrize("file", PROMEDUS)
def test_promedus(file):
    def words(ending):
        return (FOLDER / f"{file}.{ending}").read_text("utf-8").split()[1:]

    net, evidence = network(file), dict(zip(words("evid")[::2], words("evid")[1::2]))
    published = np.array(words("MAR")[1:], float).reshape(-1, 3)[:, 1:]
    assert np.array(marginals(net, evidence)) == pytest.approx(published, rel=1e-5, abs=1e-12)
    assert net.log_evidence(evidence) / math.log(10) == pytest.approx(float(words("PR")[0]), rel=1e-5)
    best = log_joint(net, {str(node): state for node, state in enumerate(words("MAP")[1:])})
    assert net.mpe(evidence).log_joint == pytest.approx(best, abs=1e-6) == PROMEDUS[file]


@pytest.mark.parametrize("file", REFUSED)
def test_refused_by_node_name(file):
    with pytest.raises(ontodbn.ModelError, match=REFUSED[file]) as refusal:
        ontodbn.load(FOLDER / file)
    assert str(FOLDER / file) in str(refusal.value)


@pytest.mark.parametrize("file", BY_AGRUM)
def test_against_pyagrum(file):
    import pyagrum

    theirs, ours = pyagrum.loadBN(str(FOLDER / file)), network(file)
    assert theirs.size() == len(ours.variables)
    for variable in ours.variables:
        assert theirs.variable(variable.name).labels() == variable.states
        table = theirs.cpt(variable.name).reorganize([variable.name, *reversed(variable.parents)]).toarray()
        assert variable.distribution.table() == pytest.approx(table, abs=1e-6)


@pytest.mark.parametrize("file", BY_PGMPY)
def test_against_pgmpy(file):
    from pgmpy.readwrite import XDSLReader, XMLBIFReader

    theirs = (XDSLReader if file.endswith("xdsl") else XMLBIFReader)(str(FOLDER / file)).get_model()
    assert len(theirs) == len(network(file).variables)
    for variable in network(file).variables:
        table = theirs.get_cpds(variable.name)
        assert table.variables == [variable.name, *variable.parents]
        assert variable.distribution.table() == pytest.approx(np.moveaxis(table.values, 0, -1))


@pytest.mark.parametrize("file", IN_FILE_ORDER)
def test_tables_that_no_peer_reads_are_the_numbers_in_the_file(file):
    """These formats list a table as numpy does: the node's own state fastest, and then its last parent's."""
    text, net = re.sub("(//|%).*", "", (FOLDER / file).read_text("utf-8")), network(file)
    if file.endswith("uai"):
        words = iter(text.split()[len(net.variables) + 3 :])
        lists = [[next(words) for _ in range(int(next(words)))] for _ in range(2 * len(net.variables))]
        tables = [(scope[-1], scope[:-1], cells) for scope, cells in zip(lists, lists[len(net.variables) :])]
    else:
        hugin = r"potential \((\w+)([^)]*)\).*?data\s*=(.*?);"
        found = re.findall(
            hugin if file.endswith(".net") else r"\nnode (\w+).*?parents = (.*?);.*?probs =(.*?);", text, re.S
        )
        tables = [(name, re.findall(r"\w+", given), re.findall(r"[\d.e-]+", cells)) for name, given, cells in found]
    assert len(tables) == len(net.variables)
    for name, parents, cells in tables:
        rows = np.array(cells, float).reshape(*(len(net[parent].states) for parent in parents), -1)
        assert net[name].parents == tuple(parents)
        assert net[name].distribution.table() == pytest.approx(rows / rows.sum(-1, keepdims=True), abs=1e-15)


@pytest.mark.parametrize("file", WITH_GATES)
def test_gates_follow_the_product_of_cumulative_rows(file):
    """GeNIe's first state is the worst, so P(state k or later) is the product of that of each parent and the leak."""
    text, net = (FOLDER / file).read_text("utf-8"), network(file)
    gates = re.findall(r'<noisymax id="(\w+)".*?<strengths>(.*?)<.*?<parameters>(.*?)<', text, re.S)
    assert len(net.variables) == len(re.findall("<node id", text))
    assert 0 < len(gates) == sum(isinstance(variable.distribution, NoisyMax) for variable in net.variables)
    for name, strengths, parameters in gates:
        rows = np.array(parameters.split(), float).reshape(-1, len(net[name].states))
        owners = [parent for parent in net[name].parents for _ in net[parent].states]
        tails = dict(zip([*zip(owners, map(int, strengths.split())), "leak"], rows[:, ::-1].cumsum(1)[:, ::-1]))
        table = net[name].distribution.table()
        for states in product(*map(range, table.shape[:-1])):
            tail = math.prod(tails[key] for key in ["leak", *zip(net[name].parents, states)])
            assert table[states] == pytest.approx(-np.diff([*tail, 0]), abs=1e-12)


def test_twins():
    printer = network("bif/win95pts.bif.gz")
    numbered = re.findall(r"# \d+ (\w+)", (FOLDER / "uai/win95pts.uai").read_text("utf-8"))
    for variable in network("uai/win95pts.uai").variables:
        twin = printer[numbered[int(variable.name)]]
        axes = [twin.parents.index(numbered[int(parent)]) for parent in variable.parents]
        # In five tables the UAI file has its twin's numbers, but lists the parents in an order that does not fit them.
        scrambled = twin.name in ("DS_NTOK", "LclGrbld", "NtGrbld", "Problem6", "NtSpd")
        tables = (
            twin.distribution.table().transpose(*each, -1) for each in (permutations(axes) if scrambled else [axes])
        )
        assert any(np.allclose(variable.distribution.table(), table, 0, 1e-6) for table in tables)
    for case in cases("win95pts"):
        assert network("hugin/win95pts.net").log_evidence(case["evidence"]) == pytest.approx(case["log_p_evidence"])
    gate, table = (network(f"xdsl/CancerOR2{end}.xdsl")["LungCancer"].distribution for end in ("", "_CPT"))
    assert gate.table() == pytest.approx(table.table(), abs=1e-12)


@pytest.mark.parametrize(
    ("file", "evidence"),
    [
        ("netica/Asia.dnet", {"XRay": "Abnormal", "Dyspnea": "Present"}),
        ("xdsl/AsiaDiagnosis.xdsl", {"XRay": "Abnormal", "Dyspnea": "Present"}),
        ("uai/ChestClinic.uai", {"6": "0", "7": "0"}),
    ],
)
def test_the_chest_clinic_in_other_formats(file, evidence):
    expected = sorted(map(min, marginals(network("bif/asia.bif.gz"), {"xray": "yes", "dysp": "yes"})))
    assert sorted(map(min, marginals(network(file), evidence))) == pytest.approx(expected)


def test_closed_forms():
    spared = 0.93 * (1 - 0.5 * 0.9) ** 3 * (1 - 0.5 * 0.7)
    assert network("hugin/headache_ici_oobn.net").posteriors()["Ha"]["false"] == pytest.approx(spared)
    animals = network("xdsl/Animals.xdsl").posteriors({"BodyCovering": "Hair", "BearsYoungAs": "Eggs"})
    assert animals["Animal"]["Platypus"] == pytest.approx(1)
    assert network("hugin/powerplant.net")["V83"].states == ("ALL",)


@pytest.mark.parametrize("file", [*OTHERS, *(f"bif/{name}.bif.gz" for name in ("child", "alarm", "pathfinder"))])
def test_there_and_back(file, tmp_path):
    source, path = network(file), FOLDER / file
    if not file.endswith(".gz"):
        (path := tmp_path / f"{path.name}.gz").write_bytes(gzip.compress((FOLDER / file).read_bytes()))
    for name in ("a.ttl", "b.xdsl", "c.ttl", "d.bif"):
        ontodbn.load(path).save(path := tmp_path / name)
        net = ontodbn.load(path).network
        for variable in source.variables:
            assert net[variable.name].states == variable.states
            if name == "d.bif" and set(net[variable.name].parents) != set(variable.parents):
                assert net.posteriors()[variable.name] == pytest.approx(source.posteriors()[variable.name])
                continue
            assert name == "d.bif" or type(net[variable.name].distribution) is type(variable.distribution)
            axes = [net[variable.name].parents.index(parent) for parent in variable.parents]
            table = net[variable.name].distribution.table().transpose(*axes, -1)
            assert np.allclose(table, variable.distribution.table(), 0, 1e-13)


def test_genie_roles_and_labels():
    asia = ontodbn.load(FOLDER / "xdsl/AsiaDiagnosis.xdsl", normal={"XRay": "Normal"})
    assert [asia[name].kind for name in ("LungCancer", "XRay", "Smoking", "TbOrCa")] == [
        *("fault", "symptom", "condition", "variable")
    ]
    expected = network("bif/asia.bif.gz").posteriors({"xray": "yes"})["lung"]["yes"]
    best = asia.diagnose({"XRay": "Abnormal"}).hypotheses[0]
    faults = {fault.label: fault.probability for fault in asia.diagnose({"XRay": "Abnormal"}).faults}
    assert best.to_dict()["faults"] == ["LungCancer"] and faults["Lung Cancer?"] == pytest.approx(expected)
    with pytest.raises(ontodbn.QueryError, match="which state of Dyspnea is normal"):
        asia.diagnose({"Dyspnea": "Present"})
    line = ontodbn.load(FOLDER / "xdsl/bdsn_fmeca.xdsl")
    assert len(line.compiled.faults) == 2  # most of its nodes say target="true", which is no role
    assert (line["F02_Feeding_cartridges"].kind, line.network["F02_Feeding_cartridges"].normal) == ("symptom", "OK")


@pytest.mark.parametrize("file", GAUSSIAN)
def test_a_gaussian_network_loads_as_a_process(file):
    published = json.loads((path := FOLDER / file).read_text())
    network = ontodbn.load(path).process().network
    assert set(network.names) == set(published["nodes"])
    assert {(link.cause, link.effect) for link in network.links} == set(map(tuple, published["arcs"]))
