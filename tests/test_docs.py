import re
import tomllib
from pathlib import Path

import pytest

from schemas.settings import Settings
from schemas.settings.reference import rows

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_table_of_settings_is_current():
    table = "\n".join(rows())
    assert table in (ROOT / "docs/settings.md").read_text(), "run: python -m schemas.settings.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_are_valid_and_links_lead_somewhere(page):
    for block in blocks(page, "toml"):
        Settings.model_validate(tomllib.loads(block))
    for target, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples_run(page):
    (example,) = blocks(ROOT / page, "python")
    assert "assert " in example
    exec(example, {})
