"""The programme: what was done before the demo starts, what is under way, and what follows for ever."""

from pathlib import Path
from random import Random

from runfall.agents import installed
from runfall.demo.player import Player
from runfall.demo.script import start_of
from runfall.demo.stories import checkout, chores, errands, trouble

_HOUR = 3600

_UNDER_WAY = (
    checkout.CHECKOUT,
    trouble.KEYS,
    trouble.IMPORTER,
    trouble.LOGIN,
    trouble.SEARCH,
    errands.RELEASE,
)


def working_day(folder: Path, start: int) -> Player:
    """A player that will write the day under `folder`, with "now" at `start`."""
    player = Player(folder, installed().values(), start)
    random = Random(8417)
    coding = chores.endless(random)
    helping = errands.endless(random)

    for hours_ago in (27, 25.5, 24.2, 4.5, 2.2, 0.7):
        player.schedule(-hours_ago * _HOUR, [next(coding)])
    for hours_ago in (24.6, 3):
        player.schedule(-hours_ago * _HOUR, [next(helping)])
    player.schedule(-1.4 * _HOUR, [checkout.EXPORT])

    for story in _UNDER_WAY:
        player.schedule(start_of(story), [story])

    for seconds in (55, 100, 170):
        player.schedule(seconds, coding)
    player.schedule(150, helping)
    return player
