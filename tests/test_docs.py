"""The manual's snippets and commands run, and it leaves no option out."""

import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from urllib.request import urlopen

import click
import pytest
from conftest import need
from models import M1, ROOT, chances
from servers import serving

import ontodbn
from ontodbn.cli import main

USUAL_ADDRESS = "http://127.0.0.1:8000"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def follow(script, run, request):
    """Run a block's lines, and return what the last printed. A server stays up until the block ends."""
    printed = address = ""
    with ExitStack() as servers:
        for line in script.replace("\\\n", "").splitlines():
            if line.startswith("curl "):
                need(shutil.which("curl"), "needs curl")
                assert address and USUAL_ADDRESS in line
                words = [*shlex.split(line.replace(USUAL_ADDRESS, address)), "--fail-with-body", "--noproxy", "*"]
                answer = subprocess.run(words, capture_output=True, text=True)
                assert answer.returncode == 0, answer.stdout
            elif command := re.search(r"(?:^|/bin/)ontodbn (.*)", line):
                shared = str(request.getfixturevalue("shared")) if "../shared" in line else ""
                verb, *words = (word.replace("../shared", shared) for word in shlex.split(command[1]))
                if verb in ("demo", "serve"):
                    _, address = servers.enter_context(serving(*words, command=verb))
                    with urlopen(address) as answer:
                        assert b"Worklist" in answer.read()
                else:
                    printed = run(verb, *words, input="").stdout
            else:
                assert line.endswith("/pytest") or "benchmarks/" in line, f"nothing runs {line}"
    return printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, tmp_path, monkeypatch, run, request):
    shutil.copytree(ROOT / "examples", tmp_path / "checkout/examples")
    monkeypatch.chdir(tmp_path / "checkout")
    for name, text in re.findall(
        r'^```\w+ title="(.*?)"\n(.*?)^```', page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    ):
        (path := tmp_path / "checkout" / name).parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
    if turtle := blocks(page, "turtle"):
        (path := tmp_path / "page.ttl").write_text("\n".join(turtle), "utf-8")
        assert [problem for problem in ontodbn.check(path) if problem.severity == "error"] == []
    for script, shown in re.findall(
        r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", page.read_text("utf-8"), re.M | re.S
    ):
        assert follow(script, run, request).startswith(shown)
    exec("\n".join(blocks(page, "python")), {})
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readme_shows_real_output(run):
    fan = ROOT / "examples/cooling-tower-fan"
    assert run("diagnose", fan, "--readings", fan / "unbalance.csv").stdout.startswith(blocks(PAGES[0], "text")[0])


def test_the_rule_for_old_pumps(write):
    pumps = """:SlurryPump rdfs:subClassOf odb:Equipment . :Old a :SlurryPump ; :built 1990 .
    :New a :SlurryPump ; :built 2020 . :Erosion a odb:Fault ; odb:appliesTo :SlurryPump ; odb:hasPriorPr 0.1 ."""
    model = ontodbn.load(write(pumps), write(*blocks(ROOT / "docs/checks.md", "sparql"), "old.rq"))
    assert chances(model.diagnose()) == pytest.approx({"Old.Erosion": 0.2, "New.Erosion": 0.1})


def test_the_rule_on_records(write, tmp_path):
    model = ontodbn.load(write(M1), write(*blocks(ROOT / "docs/sparql.md", "sparql"), "bad.rq"))
    (kb := ontodbn.KnowledgeBase(tmp_path / "plant.kb")).add([model.diagnose({"Hot": "present"})])
    assert not kb.query("SELECT ?asset { ?asset a ?kind FILTER STRENDS(STR(?kind), 'BadActor') }")


def test_the_roles_for_an_imported_network(shared, write):
    roles = write(*blocks(ROOT / "docs/formats.md", "text"), "roles.owl")
    alarm = ontodbn.load(next(shared.glob("**/alarm.bif.gz")), roles)
    assert alarm.diagnose({"BP": "LOW"}).incidents[0].suspects == ["LVFAILURE"]


def leaves(command, name="ontodbn"):
    if not isinstance(command, click.Group):
        return [(name, command)]
    return [leaf for key, child in command.commands.items() for leaf in leaves(child, f"{name} {key}")]


@pytest.mark.parametrize(("name", "command"), leaves(main), ids=[name for name, _ in leaves(main)])
def test_every_option_is_documented(name, command):
    sections = dict(part.split("\n", 1) for part in (ROOT / "docs/commands.md").read_text("utf-8").split("\n## "))
    section = sections[name].replace("#options-for-readings", sections["Options for readings"])
    options = [option for parameter in command.params for option in parameter.opts if option.startswith("--")]
    assert [option for option in options if option not in section] == []
