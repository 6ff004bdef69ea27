"""Time the Performance page with many closed cases: python benchmarks/performance_page.py [CASES]"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from ontodbn.resources import EXAMPLES
from ontodbn.service import Service
from ontodbn.web.app import create_app


def main(count: int) -> None:
    with TemporaryDirectory() as folder, Service(Path(folder, "plant.kb"), [EXAMPLES / "cooling-tower-fan"]) as service:
        service.intake.submit(EXAMPLES / "cooling-tower-fan" / "unbalance.csv")
        (client := create_app(service).test_client()).get("/performance")  # compiles the templates
        with service.kb.database.writing() as connection:
            service.kb.cases.close(1, "confirmed")
            connection.executemany(
                "INSERT INTO cases (number, record) SELECT ?1, json_set(record, '$.number', ?1) FROM cases LIMIT 1",
                ([number] for number in range(2, count + 1)),
            )
        for visit in ("after a close-out", "again"):
            start = time.perf_counter()
            assert f"{count:,} closed cases" in client.get("/performance").text
            print(f"{count:,} closed cases, {visit}: {1000 * (time.perf_counter() - start):.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
