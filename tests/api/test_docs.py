"""The manual's snippets run, its links lead somewhere, and its reference is up to date."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.skipif(len(PAGES) == 1, reason="the tests have been copied without the manual")


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in ("tour", "autograd", "random", "names", "compile", "linalg"))]
)
def test_snippets_run(page):
    snippets = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)
    assert snippets
    exec(compile("\n".join(snippets), page, "exec"), {"__name__": "__main__"})


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./]+\.(?:md|py|png|svg))[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_is_up_to_date():
    written = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["reference"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == written, "run scripts/write_reference.py"
