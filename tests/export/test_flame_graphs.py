"""Flame graphs: as still pictures, and with their script in Chromium."""

import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from chromium import Chromium
from graph_profiles import (FILTERS, HOSTILE, SVG, assert_cost, write_hidden_change, write_hostile,
                            write_runs)
from profiles import SCAN, Builder, shop
from support import Processes, cgattach, report

FILE = Path("flame.svg")


def read_box(group):
    name, details = group.findtext(f"{SVG}title").split("\n", 1)
    box, *bar = group.findall(f"{SVG}rect")
    return SimpleNamespace(name=name, details=details, classes=group.get("class").split(),
                           label=group.findtext(f"{SVG}text"), y=int(box.get("y")),
                           width=float(box.get("width")),
                           bar=float(bar[0].get("width")) if bar else 0)


def draw(*args, command="export"):
    """The still picture. Its boxes are in preorder."""
    cgattach(command, "--format", "svg", "-o", FILE, *args)
    page = ElementTree.parse(FILE).getroot()
    boxes = [read_box(group) for group in page.iterfind(f"{SVG}g/{SVG}g")]
    return SimpleNamespace(page=page, boxes=boxes, named={box.name: box for box in boxes},
                           legend=" ".join(text.text for text in page.iterfind(f"{SVG}text")))


@pytest.mark.parametrize("filters", FILTERS, ids=" ".join)
def test_boxes_agree_with_the_report(filters):
    shop().write()
    root, *boxes = draw(*filters).boxes
    rows = report("--view", "tree", *filters)["rows"]
    assert rows and [box.name for box in boxes] == [
        row["function"].replace(SCAN, "Cache<…>::scan") for row in rows]
    for box, row in zip(boxes, rows):
        assert box.y - root.y == (row["depth"] + 1) * (boxes[0].y - root.y)
        assert 100 * box.width / root.width == pytest.approx(row["total_pct"], abs=0.01)
        assert box.label == box.name or box.width < 110 and box.label == "Cache<…"
        for which in ("self", "total"):
            assert_cost(box.details, row, which)


def test_threshold_leaves_a_box_for_the_rest():
    shop().write()
    flame = draw("--min-percent", 35)
    assert [box.details for box in flame.boxes if box.classes == ["rest"]] == [
        "total 10.0% (100 ms) in 100 samples", "total 40.0% (400 ms) in 400 samples"]
    assert "4 call paths with 50.0%, for being under --min-percent 35." in flame.legend


def test_deep_profile_is_cut():
    Builder().sample(["main", *["recurse"] * 5000], 3).sample(["main"]).write()
    flame = draw()
    assert len(flame.boxes) == 502 and flame.boxes[-1].classes == ["rest"]
    assert "4501 call paths with 75.0%, for being more than 500 deep." in flame.legend


def test_wide_profile_is_cut():
    b = Builder()
    for n in range(3000):
        b.sample([f"f{n // 60}", f"f{n % 60}", *"abcdefgh"])
    b.sample(["hot"], 1000).write()
    flame = draw()
    assert "7051 call paths with " in flame.legend and "outside the widest 20000" in flame.legend
    assert flame.boxes[1].name == "hot"
    assert FILE.stat().st_size < 3_000_000


def test_empty_profile():
    Builder().write()
    flame = draw()
    assert flame.boxes == [] and "no samples" in flame.legend.lower()


def test_differential_shows_what_changed_and_what_vanished():
    flame = draw(*write_runs(5), command="compare")
    boxes, pixels_per_ms = flame.named, flame.boxes[0].width / (1900 + 2105)
    for name, classes, before, after in [
            ("hash", "slower cause", 400, 700), ("index", "slower", 400, 700),
            ("draw", "faster cause", 500, 400), ("legacy", "faster cause gone", 200, 0),
            ("audit", "slower cause", 0, 200), ("parse", "same", 800, 805)]:
        assert boxes[name].classes == classes.split()
        assert boxes[name].width == pytest.approx((before + after) * pixels_per_ms, abs=0.02)
        assert boxes[name].bar == pytest.approx(abs(after - before) * pixels_per_ms, abs=0.02)
    assert (boxes["hash"].label, boxes["parse"].label) == ("▲ +75.0% hash", "parse")
    assert re.match("total 800 ms → 805 ms, .* within noise", boxes["parse"].details)


def test_differential_marks_a_cause_that_its_total_hides():
    box = draw(*write_hidden_change(), command="compare").named["serve"]
    assert (box.label, box.classes) == ("▲ self +100.0% serve", ["slower", "cause"])
    assert box.bar / box.width == pytest.approx(100 / 2300, abs=0.001)


def test_names_stay_text_in_a_differential():
    write_hostile("a.cgp")
    write_hostile("b.cgp", 20)
    flame = draw("a.cgp", "--vs", "b.cgp", command="compare")
    assert flame.named["]]>"].label == "△ ]]>"
    assert "<script>window.ran=1</script>" in flame.legend


def test_differential_of_single_runs_has_no_verdict():
    flame = draw(*write_runs(1), command="compare")
    assert "No verdict" in flame.legend and flame.named["hash"].label == "△ +75.0% hash"
    assert {name for box in flame.boxes for name in box.classes} == {"same", "more", "less", "gone"}


class Page:
    """A flame graph in the browser, known only by what it shows."""

    BOXES = """[...document.querySelectorAll("#graph g")].map(group => ({
        ...group.querySelector("rect").getBoundingClientRect().toJSON(),
        label: group.textContent, classes: [...group.classList] }))"""

    def __init__(self, browser):
        self.browser, self.press = browser, browser.press

    def open(self, *args, **options):
        still = draw(*args, **options)
        self.browser.open(FILE)
        return still

    def boxes(self):
        return [SimpleNamespace(**box) for box in self.browser.evaluate(self.BOXES)]

    def widths(self):
        """In percent, by label."""
        boxes = self.boxes()
        return {box.label: round(100 * box.width / boxes[0].width) for box in boxes}

    def middle(self, label):
        box = next(box for box in self.boxes() if box.label == label)
        return box.x + box.width / 2, box.y + box.height / 2

    def click(self, label):
        self.browser.click(*self.middle(label))

    def text(self, name):
        return self.browser.evaluate(
            f"document.querySelector('#{name}:not([hidden])')?.textContent")

    def search(self, text):
        self.press("/")
        self.browser.type(text)
        outcome = self.text("matched")
        self.press("Enter")
        return outcome


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Processes() as processes:
        chromium = Chromium(processes.start, tmp_path_factory.mktemp("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert browser.happenings("Runtime.exceptionThrown") == []
    assert [sent["request"]["url"] for sent in browser.happenings("Network.requestWillBeSent")] == [
        FILE.resolve().as_uri()]


WHOLE = {"all": 100, "main": 100, "heavy": 60, "recurse": 60, "mix": 10, "light": 30, "memcpy": 30,
         "Cache<…>::scan": 10}


def test_click_zooms_and_button_resets(page):
    shop().write()
    page.open()
    assert page.widths() == WHOLE
    page.click("heavy")
    assert page.widths() == {"all": 100, "main": 100, "heavy": 100, "recurse": 100, "mix": 17}
    button = page.browser.evaluate(
        "document.getElementById('reset').getBoundingClientRect().toJSON()")
    page.browser.click(button["x"] + 5, button["y"] + 5)
    assert page.widths() == WHOLE


def test_hover_gives_the_full_name(page):
    shop().write()
    page.open()
    page.browser.point(*page.middle("Cache<…>::scan"))
    assert page.text("details").split("\n") == [
        SCAN, "app, /src/cache.h:5", "total 10.0% (100 ms) in 100 samples",
        "self 10.0% (100 ms) in 100 samples"]
    page.browser.point(1, 1)
    assert page.text("details") is None


def test_keys(page):
    shop().write()
    page.open()
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.text("details").startswith("light\n")
    page.press("Enter")
    assert page.widths() == dict.fromkeys(["all", "main", "light", "memcpy"], 100)
    page.press("ArrowLeft")
    assert page.text("details").startswith("heavy\n") and page.widths() == WHOLE
    page.press("ArrowDown", "Enter", "Backspace", "Backspace")
    assert page.text("details").startswith("main\n") and page.widths() == WHOLE
    page.press("ArrowDown", "Enter", "Escape")
    assert page.text("details") is None and page.widths() == WHOLE


def test_search_counts_a_sample_once(page):
    shop().write()
    page.open()
    for text, outcome in [("RECURSE", "Matched 60.0% of all"), ("alloc", "No match"),
                          ("/allocator/", "Matched 10.0% of all"), (SCAN, "Matched 10.0% of all"),
                          ("/(/", "Not a regular expression"),
                          ("/^(light|memcpy|mix)$/", "Matched 40.0% of all")]:
        assert page.search(text) == outcome
    assert [box.label for box in page.boxes() if "match" in box.classes] == [
        "mix", "light", "memcpy"]
    assert page.text("details").startswith("light\n")
    page.press("n")
    assert page.text("details").startswith("mix\n")
    page.press("Escape")
    assert page.text("matched") == ""


def test_search_says_that_calls_were_left_out(page):
    shop().write()
    page.open("--min-percent", 20)
    assert page.search("light") == "Matched at least 30.0% of all"
    assert page.search("main") == "Matched 100.0% of all"
    assert page.search("scan") == "No match, unless in what was left out"


def test_narrow_calls_are_found_and_reached(page):
    b = Builder().sample(["main", "hot"], 9700)
    for n in range(300):
        b.sample(["main", f"t{n}"])
    b.write()
    assert "t0" not in page.open().named
    bundle = next(box for box in page.boxes() if "rest" in box.classes)
    page.browser.click(bundle.x + bundle.width / 2, bundle.y + 5)
    assert len(page.boxes()) == 2 + 200
    assert page.search("/^t/") == "Matched 3.0% of all"
    assert page.search("t299") == "Matched 0.010% of all"
    assert page.widths() == {"all": 100, "main": 100, "t299": 100}


def test_names_stay_text_and_run_nothing(page):
    write_hostile()
    still = page.open()
    assert {element.tag.removeprefix(SVG) for element in still.page.iter()} == {
        "svg", "title", "style", "pattern", "path", "rect", "text", "g", "metadata", "script"}
    assert len(still.page.findall(f".//{SVG}script")) == 1
    assert {"]]>", "bad\\xff", "a\\Nb\\G\\n\\l\\"} < set(still.named)
    page.press("ArrowDown", "ArrowDown", "ArrowDown")
    for name in HOSTILE.values():
        assert page.text("details").startswith(name + "\n")
        page.press("Enter", "ArrowRight")
    assert page.browser.evaluate("[window.ran, document.querySelectorAll('script, image').length]"
                                 ) == [None, 1]


def test_script_draws_the_differential_as_the_still_picture_has_it(page):
    still = page.open(*write_runs(5), command="compare")
    assert [(box.classes, box.label[:1]) for box in page.boxes()] == [
        (box.classes, box.label[:1]) for box in still.boxes]
    assert page.widths()["▲ +75.0% hash"] == 27
    assert page.search("hash") == "Matched 21.1% before, 33.3% after"
