"""The peer of `ontodbn serve`: Flask under waitress, pgmpy to diagnose, and owlready2 to store.

python plain_service.py PICKLE KB PORT, where the pickle holds a pgmpy network, each variable's machine, and the faults.
It gives the posteriors of the machines' faults and the five best hypotheses. Its advice ranks the checks and weighs the
findings. It keeps no cases, and gives no reasons, contest, doubt or plan.
"""

import pickle
import sys
import threading
from pathlib import Path

import flask
import numpy as np
import owlready2
import waitress
from networkx import descendants
from pgmpy.inference import VariableElimination
from scipy.stats import entropy

network, machine_of, faults = pickle.loads(Path(sys.argv[1]).read_bytes())
engine, lock, app = VariableElimination(network), threading.Lock(), flask.Flask(__name__)
world = owlready2.World(filename=sys.argv[2], exclusive=False)
with world.get_ontology("https://example.org/records#") as records:

    class Record(owlready2.Thing):
        pass

    class part(Record >> Record):
        pass

    class about(Record >> str):
        pass

    class probability(Record >> float):
        pass


def chance(fault, findings):
    return float(engine.query([fault], findings, show_progress=False).get_value(**{fault: "present"}))


def bits(symptom, suspects, findings):
    joint = engine.query([*suspects, symptom], findings, show_progress=False)
    cells = np.moveaxis(joint.values, joint.variables.index(symptom), 0).reshape(2, -1)
    return float(entropy(cells.sum(0), base=2) + entropy(cells.sum(1), base=2) - entropy(cells.ravel(), base=2))


@app.post("/api/diagnoses")
def diagnose():
    findings, checks, weights = flask.request.json["findings"], {}, {}
    suspects = sorted(network.get_ancestors([name for name, state in findings.items() if state == "present"]) & faults)
    machines = {machine_of[name] for name in findings}
    near = {fault for fault in faults if machine_of[fault] in machines}.union(suspects)
    with lock:  # neither the engine nor the store may be shared by threads
        chances = {fault: chance(fault, findings) for fault in near}
        joint, hypotheses = engine.query(suspects, findings, show_progress=False), []
        for cell in np.argsort(-joint.values, axis=None)[:5]:
            faulty = [name for name, state in joint.assignment([cell])[0] if state == "present"]
            hypotheses.append({"faults": faulty, "probability": float(joint.values.flat[cell])})
        if flask.request.json["advice"]:
            unseen = {effect for fault in suspects for effect in descendants(network, fault)} - faults - set(findings)
            checks = {symptom: bits(symptom, suspects, findings) for symptom in unseen}
            for fault in next(each["faults"] for each in hypotheses if each["faults"]):
                for name in descendants(network, fault) & set(findings):
                    weights[f"{fault} {name}"] = chance(fault, {key: findings[key] for key in findings if key != name})
        parts = [Record(about=[name, state]) for name, state in findings.items()]
        parts += [Record(about=each["faults"], probability=[each["probability"]]) for each in hypotheses]
        parts += [Record(about=[fault], probability=[chances[fault]]) for fault in suspects]
        parts += [Record(about=[name], probability=[value]) for name, value in (checks | weights).items()]
        stored = Record(part=parts)
        world.save()
    return {"id": stored.iri, "hypotheses": hypotheses, "faults": chances, "checks": checks, "weights": weights}, 201


print(f"http://127.0.0.1:{sys.argv[3]}/", flush=True)
waitress.serve(app, host="127.0.0.1", port=int(sys.argv[3]), _quiet=True)
