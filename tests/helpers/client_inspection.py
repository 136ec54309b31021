"""Look into a client of any generation: its configs, and which of our functions it calls."""

import contextlib
import sys


def sections(value):
    """Walk every dictionary of a config."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from sections(item)


@contextlib.contextmanager
def our_calls():
    """Collect the names of the functions of fastgeom.compat that run."""
    names = set()

    def note(frame, event, _):
        if event == "call" and frame.f_globals.get("__name__", "").startswith("fastgeom.compat"):
            names.add(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        yield names
    finally:
        sys.setprofile(None)
