"""Figures and commands, worded the same in every report."""

import shlex


def percent(share: float) -> str:
    """Never rounded to a certainty."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def duration(milliseconds: float) -> str:
    for unit, size in (("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if milliseconds >= size:
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{milliseconds:.0f} ms"


def command_line(*words: str, variant: str = "") -> str:
    """A `testset` command that is safe to paste into a shell."""
    return shlex.join(["testset", *words, *(["--variant", variant] if variant else [])])
