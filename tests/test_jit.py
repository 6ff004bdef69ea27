"""Kernels run wherever their cache is."""

import os
import subprocess
import sys

from models import ROOT


def test_a_cache_that_cannot_be_written_is_done_without(write, tmp_path):
    script = write("from ontodbn.jit import kernel\nprint(kernel(lambda x: x + 1)(1))", "script.py")
    below_a_file = script / "cache"  # which stops root too
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(below_a_file)}
    assert subprocess.check_output([sys.executable, script], env=environment).strip() == b"2"
    assert list(tmp_path.iterdir()) == [script]
