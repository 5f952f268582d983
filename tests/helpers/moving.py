"""Building and driving moved_text.c, which moves its code onto other memory."""

from probing import order, script
from recording import launch, ready
from support import build


def mover(*flags, library=False):
    """The program. With LIBRARY, the code that it moves is in a library built with FLAGS."""
    if not library:
        return build("moved_text.c", *flags)
    return build("moved_text.c", "-DUSES_LIBRARY",
                 build("moved_text.c", "-DLIBRARY", "-shared", "-fPIC", *flags))


def start_mover(start, command, *orders):
    target = ready(start(*command))
    order(target, *orders)
    return target


def launch_mover(command, *orders, options=()):
    """Returns what cgattach printed."""
    result = launch(*options, "--", *command, input=script(*orders))
    assert result.stdout.split()[:len(orders) + 1] == ["ready"] + ["ok"] * len(orders)
    return result.stderr
