"""The manual's examples run, and its links lead somewhere."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def examples_of(page):
    """As one program, since an example may continue those above it."""
    return "\n".join(text for language, text in FENCED.findall(page.read_text()) if language == "python")


def imports_of(page):
    imports = (node for node in ast.walk(ast.parse(examples_of(page))) if isinstance(node, ast.Import))
    return {each.name for node in imports for each in node.names}


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    return [link for link in links if "://" not in link]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.cuda] if "cupy" in imports_of(page) else [])
        for page in PAGES
        if examples_of(page)
    ],
)
def test_the_examples_run_and_print_what_they_say(page, request, load_module, tmp_path, monkeypatch, capsys):
    if "cupy" in imports_of(page):
        request.getfixturevalue("cuda")
    for name in imports_of(page) & {"torch", "threadpoolctl"}:
        pytest.importorskip(name)
    monkeypatch.chdir(tmp_path)
    load_module(examples_of(page), prelude="")
    printed = capsys.readouterr().out
    assert bool(printed) == ("print(" in examples_of(page))
    assert set(re.findall(r"# prints (.*)", examples_of(page))) <= set(printed.splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links_of(PAGES[0]))
