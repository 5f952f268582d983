"""The profiles and checks that the tests of call graphs and of flame graphs share."""

import re

from profiles import Builder

SVG = "{http://www.w3.org/2000/svg}"
FILTERS = [[], ["--no-inline"], ["--metric", "wall"], ["--mine"], ["--focus", "heavy"],
           ["--ignore", "light"], ["--thread", "worker", "--metric", "wait"],
           ["--from", "0.4", "--to", "0.8"], ["--module", "libc*"]]

# Each name, and how it is shown.
HOSTILE = {name: name for name in [
    'say "hi" it\'s', "a\\Nb\\G\\n\\l\\", "<script>window.ran=1</script>", "]]>", "]",
    "&amp; &#0; &", "\"/><image href='missing' onerror='window.ran=1'/>", "--> %s%n {|}", "日本語",
]} | {"two\nlines\x1b\x01": "two\\x0alines\\x1b\\x01", "bad\udcff": "bad\\xff",
      "not\ufffexml": "not\\xef\\xbf\\xbexml"}


def write_hostile(path="cgattach.cgp", count=10):
    """The names are those of functions. Together they also name everything else."""
    everything = " ".join(HOSTILE)
    b = Builder(command=everything, ending="exited with status 0")
    module, file = b.module("/" + everything.replace("/", "")), b.file(everything)
    for name in HOSTILE:
        b.sample(["main", b.at((b.function(name, file, 1, module), 1))], count)
    b.write(path)


def write_sides(count, costs):
    """Returns the arguments of compare. COSTS gives a run's samples by stack, from its side (0 or
    1) and a small number that varies among the runs."""
    sides = [[f"{side}-{n}.cgp" for n in range(count)] for side in range(2)]
    for side, paths in enumerate(sides):
        for n, path in enumerate(paths):
            b = Builder(ending="exited with status 0")
            for stack, samples in costs(side, n - count // 2).items():
                b.sample(stack.split(), samples)
            b.write(path)
    return [*sides[0], "--vs", *sides[1]]


def write_runs(count):
    """One function gets slower and one faster, one vanishes, one is new, and one only wavers."""
    return write_sides(count, lambda side, noise: {
        "main load parse": (800, 805)[side] + 40 * noise,
        "main load index hash": (400, 700)[side] + noise,
        "main draw": (500, 400)[side] - noise,
        ("main legacy", "main audit")[side]: 200 + noise})


def write_hidden_change():
    """The self cost of serve doubles, which is lost in the noise of its callee."""
    return write_sides(5, lambda side, noise: {"serve": (100, 200)[side] + noise,
                                               "serve erratic": 1000 + 300 * noise})


def assert_cost(text, row, which):
    """TEXT has a line such as "self 10.0% (100 ms) in 100 samples" that agrees with a report."""
    (cost,) = re.findall(rf"^{which} (.*)", text, re.MULTILINE)
    samples = row[f"{which}_samples"]
    if samples == 0:
        assert cost == "0"
        return
    share, amount, unit, rest = re.fullmatch(r"(\S+)% \((\S+) (m?s)\)(.*)", cost).groups()
    assert share == f"{row[f'{which}_pct']:.1f}"
    assert abs(float(amount) / (1000 if unit == "ms" else 1) / row[which] - 1) < 0.005
    assert rest in ("", f" in {samples} samples")
