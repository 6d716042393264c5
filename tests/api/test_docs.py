"""The manual's snippets run, its links lead somewhere, and its reference is up to date."""

import re
import runpy
from pathlib import Path

import pytest
from helpers.running import output_of

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.skipif(len(PAGES) == 1, reason="the tests have been copied without the manual")


SNIPPETS = {page.name: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M) for page in PAGES}

# What some pages take for granted.
TRAINING = """
import ctensor as ct
model, loss_of = ct.nn.Linear(3, 2), ct.nn.functional.cross_entropy
optimizer = ct.optim.SGD(model.parameters())
inputs, labels = ct.randn(100, 3), ct.randint(2, (100,))
dataset = ct.utils.data.TensorDataset(inputs, labels)
def batches_of(rank): return [(inputs, labels)]
"""
PREAMBLES = {
    "training.md": TRAINING,
    "checkpoints.md": TRAINING,
    "distributed.md": TRAINING,
    "benchmark.md": "from ctensor.bench._catalog import FLOATS, LARGE, Kernel, Workload",
}


@pytest.mark.parametrize("page", [page for page, snippets in SNIPPETS.items() if snippets])
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join([PREAMBLES.get(page, ""), *SNIPPETS[page]])
    if page == "distributed.md":  # a process can join a group only once
        pytest.importorskip("mpi4py")
        assert output_of(f"{code}\nprint(dist.get_world_size())") == "1"
    else:
        exec(compile(code, page, "exec"), {"__name__": "__main__"})


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|py|png|svg))[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_links_lead_to_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]+\.md)?#([^)]+)\)", page.read_text("utf-8")):
            headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, (page.name, target, anchor)


def test_the_reference_is_up_to_date():
    written = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["reference"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == written, "run scripts/write_reference.py"
