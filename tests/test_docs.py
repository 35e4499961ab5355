"""The manual's code runs, its links lead somewhere, and it names everything that is public."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.datasets import load_breast_cancer
from typer.main import get_command

import shatterlab as sl
from commands import run
from shatterlab.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Python, and shell blocks of shatterlab commands.
CODE = re.compile(r"^```(python|sh(?=\nshatterlab ))\n(.*?)^```", re.M | re.S)


def text(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    titles = re.findall(r"^#+ (.*)", text(page), re.M)
    return {re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles}


@pytest.mark.parametrize("page", [p for p in PAGES if CODE.search(text(p))], ids=lambda p: p.name)
def test_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if page.name == "commands.md":
        cancer = load_breast_cancer(as_frame=True)
        cancer.data.assign(diagnosis=cancer.target).to_csv("cancer.csv", index=False)
    names = {}
    for language, code in CODE.findall(text(page)):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                assert run(line.removeprefix("shatterlab ")).stdout
    plt.close("all")
    assert "nan" not in capsys.readouterr().out.lower().split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_public_name_is_documented():
    words = set(re.findall(r"\w+", " ".join(map(text, PAGES))))
    assert {*sl.__all__, *sl.theory.__all__, *sl.plots.__all__} - words == set()


def test_every_command_and_option_is_documented():
    page = ROOT / "docs" / "commands.md"
    commands = get_command(app).commands
    assert set(commands) <= anchors(page)
    named = set(re.findall(r"(?<!\w)--?[a-z][a-z0-9-]*", text(page)))
    options = [each.opts for command in commands.values() for each in command.params]
    assert [flags for flags in options if flags[0][0] == "-" and named.isdisjoint(flags)] == []
