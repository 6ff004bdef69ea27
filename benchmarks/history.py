"""A simulated history of a plant, for the benchmarks that need a large knowledge base.

Each episode plants one fault, and has a few diagnoses of its symptoms an hour apart.
All but the latest are closed out: about a dozen stay open, or one for every seven machines of a large plant.
"""

import random
import sys
import tempfile
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import make_plant
from platformdirs import user_cache_path

import ontodbn
from ontodbn.kb.database import MIGRATIONS

MACHINES = 20
DIAGNOSES_PER_EPISODE = 10
LEFT_OPEN = 12
OUTCOMES = {"confirmed": 60, "different": 10, "nothing": 15, "uninspected": 15}
PEOPLE = [f"technician{number}" for number in range(1, 9)]


def fill(path: Path, model: ontodbn.Model, count: int) -> None:
    """Store `count` diagnoses with their cases."""
    chance, kb, stored = random.Random(0), ontodbn.KnowledgeBase(path), 0
    compiled = model.compiled
    left_open = max(LEFT_OPEN, min(len(compiled.on_machine) // 7, count // DIAGNOSES_PER_EPISODE // 2))
    names, children = [element.name for element in compiled.elements], compiled.network.children
    signs = {
        names[fault]: symptoms
        for fault in sorted(compiled.faults)
        if (symptoms := [child for child in children[fault] if compiled.elements[child].kind == "symptom"])
    }
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=count)
    with kb, kb.database.writing():
        while stored < count:
            fault = chance.choice(list(signs))
            seen = chance.sample(signs[fault], min(3, len(signs[fault])))
            findings = {names[node]: "present" for node in seen}
            size = min(chance.randint(1, 2 * DIAGNOSES_PER_EPISODE - 1), count - stored)
            diagnosis = model.diagnose_nearby(findings)
            for hour in range(stored, stored + size):
                diagnosis.time = (start + timedelta(hours=hour)).isoformat()
                kb.add(diagnosis)
            stored += size
            if count - stored > left_open * DIAGNOSES_PER_EPISODE or chance.random() < 0.2:
                _close_out(kb, fault, chance)
            if sys.stderr.isatty():
                print(f"{stored:,} of {count:,} diagnoses", end="\r" if stored < count else "\n", file=sys.stderr)


def _close_out(kb: ontodbn.KnowledgeBase, fault: str, chance: random.Random) -> None:
    for case in kb.cases.find(order="newest", limit=1):
        [outcome], by = chance.choices(list(OUTCOMES), list(OUTCOMES.values())), chance.choice(PEOPLE)
        if outcome in ("confirmed", "different"):
            kb.cases.order(case.number, [], by, "Inspect and repair.")
            kb.cases.close(case.number, "confirmed" if fault in case.faults else "different", [fault], by=by)
        else:
            kb.cases.close(case.number, "nothing" if outcome == "nothing" else "uninspected", by=by)


def filled(count: int, machines: int = MACHINES) -> tuple[Path, Path]:
    """A generated plant and a knowledge base of its history, which are kept between runs. Copy it before writing."""
    schema = zlib.crc32(b"".join(path.read_bytes() for path in MIGRATIONS))
    folder = user_cache_path("ontodbn-benchmarks", ensure_exists=True) / f"history-{machines}-{count}-{schema:x}"
    if not folder.is_dir():
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        plant = make_plant(draft, "--equipment", machines)[0].rename(draft / "plant.ttl")
        fill(draft / "plant.kb", ontodbn.load(plant), count)
        draft.rename(folder)
    return folder / "plant.ttl", folder / "plant.kb"


if __name__ == "__main__":
    print(*filled(*map(int, sys.argv[1:])))
