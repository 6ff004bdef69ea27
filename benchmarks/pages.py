"""The pages on a large plant with a long history, against the demo: pages.py [DIAGNOSES [MACHINES]]

Each asset and each open case is viewed once, so all are first views. The demo has few, so it is served afresh several
times. Both go through Flask's test client, which leaves out the network that would make the two more alike.
The generated plant has no detectors, so its asset pages draw no trends, as most of the demo's do.
"""

import random
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles

from harness import duration, print_header, print_row, seconds
from history import filled

from ontodbn.service import Service
from ontodbn.service.demo import PLANT, simulate
from ontodbn.web.app import create_app

VIEWS, DEMO_ROUNDS = 100, 5


def visit(service: Service, times: dict[str, list[float]]) -> None:
    client, chance = create_app(service).test_client(), random.Random(0)
    model = service.model.compiled
    assets, cases = sorted(model.assets), [case.number for case in service.kb.cases.find()]
    machines = sorted(filter(None, model.on_machine))
    pages = {
        "Worklist": ["/"] * 30,
        "Worklist, searched": [f"/?search={name}" for name in chance.sample(machines, min(len(machines), VIEWS))],
        "Asset": [f"/assets/{name}" for name in chance.sample(assets, min(len(assets), VIEWS))],
        "Diagnosis": [f"/cases/{number}" for number in chance.sample(cases, min(len(cases), VIEWS))],
    }

    def view(path: str) -> None:
        assert client.get(path).status_code == 200, path

    service.kb.similar.refresh()  # or the background job would do it meanwhile
    for name, paths in pages.items():
        times[name] += [seconds(view, path) for path in paths]


def main(diagnoses: int = 100_000, machines: int = 2000) -> None:
    plant, history = filled(diagnoses, machines)
    small, large = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    with tempfile.TemporaryDirectory() as folder:
        with Service(demo := Path(folder, "demo.kb"), [PLANT]) as service:
            simulate(service)
        for _ in range(DEMO_ROUNDS):
            with Service(demo, [PLANT]) as service:
                visit(service, small)
        with Service(shutil.copy(history, folder), [plant]) as service:
            print(f"{machines:,} machines, {diagnoses:,} diagnoses, {service.kb.cases.count():,} open cases")
            visit(service, large)
    print_header("Page", "Demo, median", "Large plant, median", "Ratio", "Large plant, 9th decile", "Slowest")
    for name, times in large.items():
        usual, ratio = median(small[name]), f"{median(times) / median(small[name]):.1f}×"
        slow = map(duration, (quantiles(times, n=10)[-1], max(times)))
        print_row(name, duration(usual), duration(median(times)), ratio, *slow)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
