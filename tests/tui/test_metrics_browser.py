"""Allocations, events and memory in the browser."""

from profiles import RESIDENT, server, store
from support import CGATTACH


def test_w_goes_through_the_recorded_metrics_in_every_view(terminal):
    store().write()
    terminal.view().wait_for(r"Still live 400 KiB in 100 blocks")
    terminal.expect("2", r"Total Allocated Allocs  Function\n.* 625 KiB 10,000  parse")
    assert terminal.expect("i", "Full name").count("Esc back") == 1
    terminal.expect("i w w w", r"Allocated bytes 5.52 MiB, exact.*\n.*~CPU.*\n> 70.8% 3.91 MiB")
    terminal.expect("1", r"70.8% 3.91 MiB  store.c:8  load")
    terminal.expect("3", r"81.9% 4.52 MiB .* main")
    terminal.expect("4", r"load 70.8%")
    terminal.expect("5", r"self 70.8% \(3.91 MiB\)")
    terminal.select("2 Enter", r"3.91 MiB .* malloc\(4096\);")
    terminal.select("a", r"3.91 MiB .* callq .*")
    for title in ["Allocations 11,001", "Live bytes 400 KiB", "Peak bytes 4.91 MiB",
                  "Short-lived allocations 10,000", "Page faults 1,000"]:
        terminal.expect("w", rf"^ {title}, exact")
    terminal.wait_for(r"100.0% +1,000 .* movb")
    terminal.expect("w", r"^ Cycles 4.00 G, estimated from 4000 samples")
    terminal.expect("w", r"^ CPU time")
    terminal.expect("W", r"^ Cycles")
    terminal.expect("8", r"64-127 B +625 KiB +11.1% +10,000 +90.9% +█{18}$")


def test_flat_marks_estimates_and_sorts_by_them(terminal):
    store(every=10).write()
    terminal.resize(150, 24)
    terminal.view().expect("2", r"~Allocated  ~Allocs  Faults  ~Cycles  Module  Function")
    terminal.expect("s s s", r"~Allocated▼.*\n.*main\n.*load\n.*parse")
    terminal.expect("v", r"Self%▼.* Line")


def test_timeline(terminal):
    store().write()
    terminal.view("--metric", "allocs").expect("6", r"100 +app +▁{28}[▂-█]{28}")
    terminal.wait_for(r"max resident +5.91 MiB .*█\n +at cursor +2.16 MiB .*\n max live +4.91 MiB")
    terminal.wait_for(r"max allocs/s +22,400 (.*\n)+ 0.00 s: 40, most in load \(store.c:8\)")
    terminal.select("Enter", r"malloc\(4096\);")
    terminal.expect("Escape Space > Space", r"--to 0.16s(.*\n)+ max resident +3.25 MiB")
    terminal.expect("w 2", r"live-bytes is of the whole recording")
    for width, height in [(30, 12), (12, 30), (5, 3), (80, 24)]:
        terminal.resize(width, height)
        terminal.press("8", "6")
    terminal.wait_for(r"max alloc/s")


def test_timeline_has_resident_memory_alone(terminal):
    profile = server()
    profile.gauge(RESIDENT, 0, 1 << 20)
    profile.gauge(RESIDENT, 1000, 2 << 20)
    profile.write()
    screen = terminal.view().expect("6", r"max resident +2.00 MiB {29}█{28}\n")
    assert "max live" not in screen and "Heap" not in screen
    terminal.expect("w w w", r"^ CPU time")


def test_comparison(terminal):
    for n in range(6):
        store(leaked=100 + 50 * (n // 3), started_us=n + 1).write(f"{n}.cgp")
    terminal.start(CGATTACH, "compare", "--metric", "live-bytes",
                   *"0.cgp 1.cgp 2.cgp --vs 3.cgp 4.cgp 5.cgp".split())
    terminal.wait_for(r"^>.*400 KiB \+200 KiB +\+50.0% +more \* +load")
    terminal.expect("3", r"Cause: load has more")
