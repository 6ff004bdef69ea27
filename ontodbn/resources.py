"""Where the bundled ontologies, rules and schema lie: inside a wheel, or beside the package in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

ONTOLOGIES = _ROOT / "ontologies"
RULES = _ROOT / "rules"
KB = _ROOT / "kb"
EXAMPLES = _ROOT / "examples"  # a wheel has only those of the demo
