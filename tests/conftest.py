import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from models import FAN, PREFIXES, ROOT
from servers import Visitor

import ontodbn
from ontodbn.cli import main
from ontodbn.service import Service
from ontodbn.service.demo import PLANT, simulate
from ontodbn.web.app import create_app


def need(present, reason):
    """Skip on a user's machine, but never in CI."""
    if not present:
        (pytest.fail if os.environ.get("ONTODBN_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared() -> Path:
    folder = ROOT.parent / "shared"
    need((folder / "cases").is_dir(), "needs the public cases and data in ../shared")
    return folder


@pytest.fixture(scope="session")
def java():
    need(shutil.which("java") and shutil.which("javac"), "needs a Java development kit")
    return shutil.which("java")


@pytest.fixture(scope="session")
def chromium():
    need(shutil.which("chromium"), "needs the Chromium browser")
    return shutil.which("chromium")


@pytest.fixture(scope="session")
def mosquitto():
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    need(program, "needs the Mosquitto broker")
    return program


@pytest.fixture
def write(tmp_path):
    """Write a file. Turtle gets the usual prefixes."""

    def write(text, name="model.ttl"):
        path = tmp_path / name
        path.write_text(PREFIXES + text if name.endswith(".ttl") else text, "utf-8")
        return path

    return write


@pytest.fixture
def model(write):
    return lambda text: ontodbn.load(write(text))


@pytest.fixture
def run():
    """Run the command line, which must never end in a traceback."""

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def service(tmp_path):
    """The example fan, served from a copy in tmp_path/fan."""
    with Service(tmp_path / "plant.kb", [shutil.copytree(FAN, tmp_path / "fan")]) as service:
        yield service


@pytest.fixture
def client(service):
    return create_app(service).test_client()


@pytest.fixture(scope="session")
def _demo_file(tmp_path_factory):
    with Service(path := tmp_path_factory.mktemp("demo") / "demo.kb", [PLANT]) as service:
        simulate(service)
    return path


@pytest.fixture
def demo(_demo_file, tmp_path):
    """A service on a copy of the demo's knowledge base."""
    with Service(shutil.copy(_demo_file, tmp_path / "demo.kb")) as service:
        yield service


@pytest.fixture
def visitor(demo):
    return Visitor(create_app(demo).test_client())
