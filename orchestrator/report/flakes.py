"""The causes of flakes, in words."""

from orchestrator.model.flakes import Explanation, FlakeCause
from orchestrator.model.text import listed

MEANINGS = {
    FlakeCause.ORDER: "Its result depends on the cases that run before it.",
    FlakeCause.SEED: "One seed always fails, and another passes.",
    FlakeCause.LOAD: "It fails more when it gets less of the processor.",
    FlakeCause.CONCURRENCY: "It fails more beside copies of itself.",
    FlakeCause.TIMEOUT: "Its failures are timeouts, and its passes come close to the limit.",
    FlakeCause.BROKEN: "It always fails.",
    FlakeCause.UNKNOWN: "It flakes, and no condition was shown to move the rate.",
}
USUAL_FIXES = {
    FlakeCause.ORDER: "Have each case set up what it needs, and undo what it changes. Check the other cases too.",
    FlakeCause.SEED: "Debug it with that seed: sort what comes out of a set, or handle the input that was drawn.",
    FlakeCause.LOAD: "Wait for the event in place of a fixed time, or give the code a fake clock.",
    FlakeCause.CONCURRENCY: "Let the system choose the port, and keep files under TEST_TMPDIR.",
    FlakeCause.TIMEOUT: "Make it quicker, shard it, or give it a longer timeout.",
    FlakeCause.BROKEN: "This is no flake. To find the commit that broke it, use testset bisect.",
    FlakeCause.UNKNOWN: "Look for what we cannot vary: the clock, the network, a race, a generator with no seed.",
}


def in_one_line(found: Explanation) -> str:
    cause = found.cause + (f" ({listed(found.polluters)})" if found.polluters else "")
    subject = f"{listed(found.cases)} " if found.cases else ""
    return f"{cause}: {subject}failed {found.worst}" + (f", and {found.control}" if found.control else "")
