"""The examples in the README, the manual, the docstrings and `examples/`."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import infomax
from infomax.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(infomax.__path__, "infomax.")
    if ">>>" in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("|", "\n").splitlines()
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.strip().startswith("infomax ")
    ]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks_run(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example_scripts_print_figures_and_draw_a_picture(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed) and not re.search(r"\b(nan|inf)\b", printed)
    assert Path(f"{script.stem}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples_hold(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted > 0
    assert failed == 0


def test_readme_commands_run():
    for arguments in commands(PAGES[0]):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, (arguments, result.output)


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda p: p.name)
def test_commands_use_options_that_exist(page):
    for arguments in commands(page):
        command = main
        while hasattr(command, "get_command"):
            command = command.get_command(None, arguments.pop(0))
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in arguments if re.fullmatch(r"--?[a-z][a-z-]*", word)} <= known


def test_the_reference_lists_every_public_name():
    listed = set(
        re.findall(r"^::: infomax\S*\.(\w+)", (ROOT / "docs" / "api.md").read_text(), re.M)
    )
    assert set(infomax.__all__) - {"mne", "plot"} <= listed
