"""The demo's schedule: finished sessions, sessions in progress at the start, and an endless series after."""

from pathlib import Path
from random import Random

from runfall.agents import installed
from runfall.demo.player import Player
from runfall.demo.script import start_of
from runfall.demo.stories import assistant, checkout, chores, mishaps, trouble
from runfall.settings import Settings

_HOUR = 3600

# Nobody answers the made-up sessions, so with the usual two hours the finished ones would fill the board.
SETTINGS = Settings(stale_after_ms=300_000)

_IN_PROGRESS = (
    checkout.CHECKOUT,
    trouble.KEYS,
    trouble.IMPORTER,
    trouble.LOGIN,
    trouble.SEARCH,
    trouble.SOLD_OUT,
    assistant.RELEASE,
    mishaps.ACCOUNTS,
    mishaps.DEAD_CODE,
    mishaps.IMAGES,
    mishaps.THUMBNAILS,
    mishaps.INVOICES,
    mishaps.UPTIME,
)


def working_day(folder: Path, start: int) -> Player:
    """Returns a player that writes the day under `folder`. `start` is when the demo starts."""
    player = Player(folder, installed().values(), start)
    random = Random(8417)
    coding = chores.endless(random)
    questions = assistant.endless(random)

    for hours_ago in (27, 25.5, 24.2, 4.5, 2.2, 0.7):
        player.schedule(-hours_ago * _HOUR, [next(coding)])
    for hours_ago in (24.6, 3):
        player.schedule(-hours_ago * _HOUR, [next(questions)])
    player.schedule(-1.4 * _HOUR, [checkout.EXPORT])

    for story in _IN_PROGRESS:
        player.schedule(start_of(story), [story])

    for seconds in (55, 100, 170):
        player.schedule(seconds, coding)
    player.schedule(150, questions)
    return player
