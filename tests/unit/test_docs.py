"""The manual agrees with the code, and its links lead somewhere."""

import re
import runpy

import pytest
from doc_blocks import DOCS


def test_the_reference_is_what_the_code_gives():
    generated = runpy.run_path(str(DOCS / "write_reference.py"))["reference"]()
    stored = (DOCS / "reference.md").read_text(encoding="utf-8")
    assert stored == generated, "Run python docs/write_reference.py"


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
