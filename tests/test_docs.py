"""The manual's snippets and commands run, and it leaves no option out."""

import re
import shlex
import shutil
from urllib.request import urlopen

import click
import pytest
from models import ROOT
from servers import serving

import ontodbn
from ontodbn.cli import main

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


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
    for line in "".join(blocks(page, "sh")).splitlines():
        if command := re.search(r"(?:^|/bin/)ontodbn (.*)", line):
            shared = str(request.getfixturevalue("shared")) if "../shared" in line else ""
            verb, *words = (word.replace("../shared", shared) for word in shlex.split(command[1]))
            if verb in ("demo", "serve"):
                with serving(*words, command=verb) as (_, address), urlopen(address) as answer:
                    assert b"Worklist" in answer.read()
            else:
                run(verb, *words, input="")
    exec("\n".join(blocks(page, "python")), {})
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readme_shows_real_output(run):
    fan = ROOT / "examples/cooling-tower-fan"
    assert run("diagnose", fan, "--readings", fan / "unbalance.csv").stdout.startswith(blocks(PAGES[0], "text")[0])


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
