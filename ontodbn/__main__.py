"""The `ontodbn` process."""

import atexit
import gc

from ontodbn.cli import main


def run() -> None:
    # Walking the imported modules' objects, as they age and again at exit, would take a tenth of a short run.
    gc.freeze()
    gc.unfreeze()
    atexit.register(gc.freeze)
    gc.set_threshold(20_000)  # by the usual 700, a batch's objects age and set off walks over the whole model
    main(prog_name="ontodbn")


if __name__ == "__main__":
    run()
