"""What an ordinary session does: runs of a few steps, and now and then a subagent."""

from benchmarks.corpus.calls import any_call
from benchmarks.corpus.text import NAMES, PROSE, about, lines
from benchmarks.corpus.transcript import Transcript


def work_until(session: Transcript, size: float) -> None:
    chance = session.chance
    while session.size < size:
        session.time += min(900, chance.lognormvariate(3.8, 1))
        session.prompt(lines(chance, PROSE, about(chance, 2, 10)))
        take_steps(session, about(chance, 5, 40))
        if chance.random() < 0.08:
            session.delegate(4, f"Find callers of {lines(chance, NAMES)}", _explore)
        session.finish(5)
        session.save()


def take_steps(session: Transcript, count: int) -> None:
    chance = session.chance
    for _ in range(count):
        (parallel,) = chance.choices([1, 2, 3], [8, 1, 1])
        session.step(chance.lognormvariate(1.4, 0.7), *(any_call(chance) for _ in range(parallel)))


def _explore(child: Transcript) -> bool:
    take_steps(child, about(child.chance, 8, 40))
    return True
