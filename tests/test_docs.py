"""What the manual names must exist. Its examples run in service/test_doc_examples.py."""

import re

import pytest
from typer.main import get_command

from nextlabel.cli import app
from nextlabel.selection import STRATEGIES
from nextlabel.settings import Settings
from tests.conftest import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=list(PAGES))


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def headings(text):
    return [anchor(each) for each in re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE)]


def code_lines(page):
    """Of the blocks and the inline code, without comments."""
    text = page.read_text().replace("\\\n", "")
    lines = [line for _, block in FENCE.findall(text) for line in block.splitlines()]
    return [line.partition(" # ")[0] for line in lines + re.findall(r"`([^`]+)`", FENCE.sub("", text))]


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(\w+\.md)\)", PAGES["README.md"].read_text(), re.MULTILINE)
    assert sorted(["README.md", *listed]) == sorted(PAGES)


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not heading or heading in headings(linked.read_text()), (target, heading)


@each_page
def test_every_command_option_and_make_target_exists(page):
    for line in code_lines(page):
        for call in re.findall(r"(?<![\w/.-])nextlabel ([a-z][^|;)]*)", line):
            command, words = get_command(app), call.split()
            while words and hasattr(command, "commands"):
                assert words[0] in command.commands, line
                command = command.commands[words.pop(0)]
            options = {"--help", *(name for each in command.params for name in each.opts + each.secondary_opts)}
            assert set(re.findall(r"--[\w-]+", call)) <= options, line
        for names in re.findall(r"--strategy ([a-z_,]+)", line):
            assert set(names.split(",")) <= {*STRATEGIES, "full"}, line
        for target in re.findall(r"^make ([\w-]+)", line):
            assert f"\n{target}:" in (ROOT / "Makefile").read_text(), line


def test_every_strategy_and_setting_is_described():
    assert set(STRATEGIES) <= set(code_lines(PAGES["strategies.md"]))
    named = " ".join(code_lines(PAGES["deployment.md"]) + code_lines(PAGES["api.md"]))
    assert [name for name in Settings.model_fields if name.upper() not in named] == []
