"""Garbage collection in summaries, merges, comparisons and the browser."""

import json
import re

from profiles import LANGUAGE, Builder
from recording import summary
from support import cgattach


def collecting(path="cgattach.cgp", timed=True, **fields):
    """1 s in app, whose last 0.2 s is one pause, and which had 4 short ones before. Another process
    works for 1 s, and never collects."""
    b = Builder(**fields)
    gc = b.at((b.function("[gc]", module=b.module("[gc]", "", "", "")), 0)), LANGUAGE
    b.sample(["main", "work"], 280).sample(["main", gc, "mark"], 20)
    b.sample(["main", "work"], 500).sample(["main", gc, "mark"], 200)
    b.sample(["main", "serve"], 1000, thread=b.thread(200, "other", 200, "other"))
    b.collections(300, 4, 20, (5, 20), timed)
    b.collections(1000, 1, 200, None if timed else (199, 201), timed)
    b.fields.update(fields)
    b.write(path)


def finding(*options):
    (text,) = [each["text"] for each in summary(*options)["findings"] if each["kind"] == "gc"]
    return text


def test_timed_pauses():
    collecting()
    assert finding() == ("Garbage collection: 11.0% of CPU; 5 pauses, longest 200 ms, 220 ms in "
                         "all. The share is sampled; the runtime counted and timed the pauses.")
    assert finding() in cgattach("report").stdout
    assert summary("--native", "--metric", "wall")["gc"] == dict(
        cpu_pct=11, cpu_s=0.22, samples=220, collections=5, exact=True, paused_s=0.22, timed=True,
        longest_s=0.2, longest_least_s=0.2, longest_most_s=0.2)


def test_sampled_pauses_are_never_shown_as_exact():
    collecting(timed=False)
    assert "5 pauses, longest 199 ms to 201 ms, about 220 ms in all" in finding()
    assert "lengths are sampled" in finding()
    assert (summary()["gc"]["timed"], summary()["gc"]["longest_s"]) == (False, None)


def test_a_runtime_that_misses_pauses_gives_a_lower_bound():
    b = Builder()
    b.sample(["main"], 1000).collections(50, 4, 20, (5, 20), timed=False, partial=True)
    b.write("part.cgp")
    collecting()
    cgattach("merge", "-o", "both.cgp", "part.cgp", "cgattach.cgp")
    assert re.search("at least 9 pauses.* counted only some", finding("both.cgp"))
    assert not summary("both.cgp")["gc"]["exact"]
    assert " 5.0 -> at least 4.0 pauses" in cgattach("compare", "cgattach.cgp", "part.cgp").stdout


def test_filters():
    collecting()
    assert "2.0% of CPU; 4 pauses, longest 5.00 ms to 20.0 ms, 20.0 ms in" in finding("--to", 0.5)
    assert "20.0% of CPU; 1 pause, 200 ms." in finding("--from", 0.5)
    assert "about 5 pauses" in finding("--from", "299.5ms")
    assert re.search(r"22.0% of CPU; 5 pauses.*of whole processes", finding("--thread", "app"))
    for options in [("--thread", "other"), ("--from", 0.4, "--to", 0.5)]:
        assert (summary(*options)["gc"], summary(*options)["findings"]) == (None, [])


def test_merge_and_compare():
    collecting("a.cgp", started_us=1)
    collecting("b.cgp", timed=False, started_us=2)
    collecting("old.cgp", started_us=3, has_gc=0)
    cgattach("merge", "-o", "both.cgp", "a.cgp", "b.cgp")
    assert "11.0% of CPU; 10 pauses, longest 200 ms to 201 ms, about 440 ms" in finding("both.cgp")
    assert ("GC       11.0% -> 11.0% of CPU; 5.0 -> 5.0 pauses a run, longest 200 ms -> 200 ms to "
            "201 ms\n") in cgattach("compare", "a.cgp", "both.cgp").stdout
    compared = json.loads(cgattach("compare", "a.cgp", "both.cgp", "--format", "json").stdout)
    assert compared["summary"]["gc_after"] == summary("both.cgp")["gc"]
    cgattach("merge", "-o", "part.cgp", "a.cgp", "old.cgp")
    assert summary("part.cgp")["gc"] is None
    assert "GC " not in cgattach("compare", "a.cgp", "old.cgp").stdout
    Builder(started_us=4, has_gc=1).sample(["main", "work"], 1000).write("calm.cgp")
    assert "longest 200 ms -> none\n" in cgattach("compare", "a.cgp", "calm.cgp").stdout


def test_browser(terminal):
    collecting()
    terminal.view().wait_for(r"Garbage collection: 11.0% of CPU; 5 pauses, longest 200 ms")
    screen = terminal.expect("6", r"GC: 5 pauses, longest 200 ms, 220 ms in all \(timed\)")
    assert re.search(r"app .*\n +GC pauses {18,22}[▁-█]{1,2} {26,30}[▁-█]{11,12}\n.*other", screen)
    assert re.search(r"0.800 s +200 ms +100 app\n +0.280 s +5.00 ms to 20.0 ms", screen)
    terminal.expect("Down > > > > > > >", r"s: 1 pause, 200 ms$")
    terminal.expect("c z", r"GC: 1 pause, 200 ms")
