"""The manual points only at what exists."""

import re
import subprocess

import pytest
from pages import PAGES, ROOT, anchors, links


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in links(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert {f"docs/{page.name}" for page in manual} <= set(links(readme))


def test_make_has_every_target_that_is_named():
    text = "".join(page.read_text() for page in PAGES)
    named = set(re.findall(r"(?:`|^)make ([a-z-]+)", text, re.MULTILINE))
    rules = subprocess.run(["make", "-qp", "check"], cwd=ROOT, capture_output=True, text=True)
    assert "test" in named
    assert named <= set(re.findall(r"^([a-z-]+):", rules.stdout, re.MULTILINE))
