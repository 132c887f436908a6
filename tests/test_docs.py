import re

from tests.conftest import ROOT


def test_the_python_example_runs():
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/strategies.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert len(names["rows"]) == 20


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            assert not heading or f"# {heading.replace('-', ' ')}\n" in linked.read_text().lower(), (page.name, heading)
