"""Call graphs, as Graphviz draws them."""

import random
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from graph_profiles import (FILTERS, HOSTILE, SVG, assert_cost, write_hidden_change, write_hostile,
                            write_runs)
from profiles import Builder, shop
from support import cgattach, need, report, run

TOOLTIP = "{http://www.w3.org/1999/xlink}title"


def read_item(group):
    link = group.find(f".//{SVG}a")
    outlines = link.findall(f"{SVG}path")
    return SimpleNamespace(
        id=group.findtext(f"{SVG}title"), outlines=len(outlines), **{
            name.replace("-", "_"): outlines[0].get(name)
            for name in ("fill", "stroke", "stroke-dasharray")},
        tooltip=link.get(TOOLTIP), width=float(outlines[0].get("stroke-width", 1)),
        text="\n".join(text.text.strip() for text in group.iter(f"{SVG}text")),
        points=float(group.find(f".//{SVG}text").get("font-size")))


def draw(*args, command="export"):
    """Nodes are by full name, and edges by caller, callee and whether they are dotted."""
    need("dot")
    drawn = run("dot", "-Tsvg", input=cgattach(command, "--format", "dot", *args).stdout)
    assert drawn.stderr == ""
    page = ElementTree.fromstring(drawn.stdout)
    nodes, edges = ([read_item(group) for group in page.iterfind(f".//{SVG}g[@class='{kind}']")]
                    for kind in ("node", "edge"))
    names = {node.id: node.tooltip.split("\n")[0] for node in nodes}
    inside = {text for item in page.iterfind(f".//{SVG}g/{SVG}g[@class]") for text in item.iter()}
    return SimpleNamespace(
        nodes={names[node.id]: node for node in nodes},
        edges={(*map(names.get, edge.id.split("->")), bool(edge.stroke_dasharray)): edge
               for edge in edges},
        legend=" ".join(text.text for text in page.iter(f"{SVG}text") if text not in inside))


def shares(graph):
    return {key: edge.text.split("\n")[0] for key, edge in graph.edges.items()}


@pytest.mark.parametrize("filters", FILTERS, ids=" ".join)
def test_nodes_and_edges_agree_with_the_report(filters):
    shop().write()
    graph = draw(*filters)
    rows = report("--view", "callers", *filters)["rows"]
    functions, calls = ([row for row in rows if row["depth"] == depth] for depth in (0, 1))
    assert functions
    for row in functions:
        node = graph.nodes[row["function"]]
        for which in ("self", "total"):
            assert_cost(node.text, row, which)
            assert_cost(node.tooltip, row, which)
    for row in calls:
        edge = graph.edges[row["caller"], row["function"], False]
        assert edge.text.startswith(f"{row['total_pct']:.1f}%")
        assert edge.tooltip.endswith(f" in {row['total_samples']} samples")
    if "--module" not in filters:  # that report has no rows for callers in other modules
        assert (len(graph.nodes), len(graph.edges)) == (len(functions), len(calls))
    assert "Left out" not in graph.legend


def test_marks_follow_cost():
    shop().write()
    graph = draw()
    nodes, edges = graph.nodes, graph.edges
    assert nodes["recurse"].points > nodes["mix"].points > nodes["main"].points
    assert nodes["main"].fill < nodes["light"].fill < nodes["mix"].fill  # darker
    assert edges["main", "heavy", False].width > edges["main", "light", False].width
    assert [key for key, edge in edges.items() if "inlined" in edge.text] == [
        ("recurse", "mix", False)]


def write_detours():
    b = Builder()
    b.sample(["main", "work", "alloc"], 80)
    for name in ("parse", "print"):
        b.sample(["main", "work", name, "alloc", name, "work", name, "alloc"], 10)
    b.write()


@pytest.mark.parametrize("threshold", [["--min-percent", "15"], ["--min-count", "15"]])
def test_paths_through_cheap_functions_are_dotted(threshold):
    write_detours()
    graph = draw(*threshold)
    assert shares(graph) == {("main", "work", False): "100.0%", ("work", "alloc", False): "80.0%",
                             ("work", "alloc", True): "20.0%", ("alloc", "work", True): "20.0%"}
    assert f"Left out: 2 functions under {' '.join(threshold)}." in graph.legend


def test_upper_threshold():
    shop().write()
    graph = draw("--max-percent", 30, "--min-percent", 20)
    assert shares(graph) == {("light", "memcpy", False): "30.0%"}
    assert "3 functions over --max-percent 30" in graph.legend
    assert "Self cost of the 2 shown: 30.0%." in graph.legend


@pytest.mark.parametrize("args, complaint", [
    (["dot", "--max-percent", "most"], "is not a percentage"),
    (["dot", "--max-percent", "0"], "must be above 0"),
    (["dot", "--max-percent", "5", "--min-percent", "6"], "must be above --min-percent"),
    (["svg", "--max-percent", "5"], "only for --format dot")])
def test_bad_upper_threshold(args, complaint):
    shop().write()
    assert complaint in cgattach("export", "--format", *args, status=125).stderr


def test_large_graph_keeps_its_hot_spots_and_drops_mere_wrappers():
    b, chance = Builder(), random.Random(1)
    wrappers = [f"wrapper{n}" for n in range(50)]
    for _ in range(300):
        b.sample([*wrappers, *(f"{layer}{chance.randrange(25)}" for layer in "abc")], 3)
    b.sample([*wrappers, "hot"], 50)
    b.write()
    graph = draw()
    assert len(graph.nodes) == 40 and len(graph.edges) <= 80
    assert {name for name in graph.nodes if len(name) > 3} == {"wrapper49"}
    assert ("wrapper49", "hot", False) in graph.edges
    assert sum(map(int, re.findall(r"(\d+) functions", graph.legend))) == 126 - 40
    assert set(draw("--min-percent", 50).nodes) == set(wrappers)


def test_names_stay_text():
    write_hostile()
    graph = draw()
    assert set(graph.nodes) == {"main", *HOSTILE.values()}
    for name in ['say "hi" it\'s', "a\\Nb\\G\\n\\l\\", "]]>", "]", "&amp; &#0; &", "bad\\xff"]:
        assert graph.nodes[name].text.split("\n")[0] == name
    assert "a\\Nb\\G\\n\\l\\ <script>" in graph.legend


def test_huge_and_empty_names():
    b = Builder()
    blank = b.at((b.function(" ", module=b.module("/ ")), 0))
    b.sample(["", blank, '"&\\' * 20000]).write()
    assert len(draw().edges) == 2


def test_empty_profile():
    Builder().write()
    graph = draw()
    assert graph.nodes == {} and "no samples" in graph.legend.lower()


def marks(graph):
    return {name: "".join(re.findall("^[▲▼△▽].*", node.text, re.MULTILINE))
            for name, node in graph.nodes.items()}


def test_comparison_marks_the_cause():
    graph = draw(*write_runs(5), command="compare")
    assert marks(graph).items() >= dict(hash="▲ +75.0%", index="▲ +75.0%", draw="▼ -20.0%",
                                        legacy="▼ gone", audit="▲ new", parse="").items()
    assert {name for name, node in graph.nodes.items() if node.outlines == 2} == {
        "hash", "draw", "legacy", "audit"}
    assert "cause of +300 ms\nself 400 ms → 700 ms" in graph.nodes["hash"].text
    assert graph.nodes["hash"].points == max(node.points for node in graph.nodes.values())
    assert graph.nodes["parse"].fill == "#f7f7f7"
    assert shares(graph)["index", "hash", False] == "+300 ms"
    assert len({graph.edges[caller, callee, False].stroke for caller, callee in
                [("index", "hash"), ("main", "draw"), ("load", "parse")]}) == 3


def test_comparison_marks_a_cause_that_its_total_hides():
    graph = draw(*write_hidden_change(), command="compare")
    assert marks(graph) == dict(serve="▲ self +100.0%", erratic="")


def test_causes_are_never_pruned():
    graph = draw(*write_runs(5), "--min-percent", 50, command="compare")
    assert set(graph.nodes) == {"main", "load", "hash", "draw", "legacy", "audit"}
    assert ("load", "hash", True) in graph.edges


def test_one_run_a_side_has_differences_but_no_verdict():
    graph = draw(*write_runs(1), command="compare")
    assert marks(graph).items() >= dict(hash="△ +75.0%", legacy="▽ gone", parse="").items()
    assert "No verdict" in graph.legend
    assert not any(re.search("slower|faster|cause", node.text + node.tooltip)
                   for node in graph.nodes.values())
