"""Time backup, export and import at two sizes, with the memory that each takes."""

import argparse
import tempfile
from pathlib import Path

from harness import ROOT, duration, in_own_process, print_header, print_row, seconds

import ontodbn


def timed(kb: Path, method: str, file: Path) -> float:
    return seconds(getattr(ontodbn.KnowledgeBase(kb), method), file)


def main(most: int, folder: Path) -> None:
    diagnosis = ontodbn.load(ROOT / "examples/cooling-tower-fan").diagnose({"Gearbox1.Grinding": "present"})
    print_header("Diagnoses", "File", "Backup", "Export", "Import", "Exported as .nq.gz")
    for count in (most // 10, most):
        kb, copy, export, new = (folder / f"{count}{end}" for end in (".kb", "-copy.kb", ".nq.gz", "-new.kb"))
        ontodbn.KnowledgeBase(kb).add([diagnosis] * count)
        steps = (kb, "backup", copy), (kb, "export_rdf", export), (new, "import_rdf", export)
        results = [in_own_process(timed, *step) for step in steps]
        cells = [f"{duration(each[0])}, {each[1]:.0f} MB" if each else "failed" for each in results]
        print_row(count, f"{kb.stat().st_size / 1e6:.0f} MB", *cells, f"{export.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--diagnoses", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().diagnoses, Path(scratch))
