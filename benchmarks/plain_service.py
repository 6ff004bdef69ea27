"""The peer of `ontodbn serve`: Flask under waitress, pgmpy to diagnose, and owlready2 to store.

python plain_service.py PICKLE KB PORT, where the pickle holds a pgmpy network and its faults by machine. It gives the
posteriors of the machines' faults and the five best hypotheses. It ranks no checks and keeps no cases.
"""

import pickle
import sys
import threading
from pathlib import Path

import flask
import numpy as np
import owlready2
import waitress
from pgmpy.inference import VariableElimination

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


@app.post("/api/diagnoses")
def diagnose():
    findings = flask.request.json["findings"]
    suspects = sorted(network.get_ancestors([name for name, state in findings.items() if state == "present"]) & faults)
    machines = {machine_of[name] for name in findings}
    near = {fault for fault in faults if machine_of[fault] in machines}.union(suspects)
    with lock:  # neither the engine nor the store may be shared by threads
        chances = {
            fault: float(engine.query([fault], findings, show_progress=False).get_value(**{fault: "present"}))
            for fault in near
        }
        joint, hypotheses = engine.query(suspects, findings, show_progress=False), []
        for cell in np.argsort(-joint.values, axis=None)[:5]:
            faulty = [name for name, state in joint.assignment([cell])[0] if state == "present"]
            hypotheses.append({"faults": faulty, "probability": float(joint.values.flat[cell])})
        parts = [Record(about=[name, state]) for name, state in findings.items()]
        parts += [Record(about=each["faults"], probability=[each["probability"]]) for each in hypotheses]
        parts += [Record(about=[fault], probability=[chances[fault]]) for fault in suspects]
        stored = Record(part=parts)
        world.save()
    return {"id": stored.iri, "hypotheses": hypotheses, "faults": chances}, 201


print(f"http://127.0.0.1:{sys.argv[3]}/", flush=True)
waitress.serve(app, host="127.0.0.1", port=int(sys.argv[3]), _quiet=True)
