import runpy

from support.recipes import RECIPES


def test_the_results_page_shows_the_committed_results():
    script = runpy.run_path(str(RECIPES.parent / "scripts" / "build_results.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    shown = {match[2] for match in script["SECTION"].finditer(page)}
    assert shown and shown == {path.parent.name for path in RECIPES.glob("*/results")}
    assert script["built"]() == page
