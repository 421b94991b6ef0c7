"""Writes stores of format 1, with the code and the test helpers of release 0.1.0. See `format1_stores.py`."""

import json
import sys
from pathlib import Path

from format1_scenes import NOW, conflicts, fixed_clock, history, main, scenes

from runfall.source import READER_VERSION
from runfall.store import upkeep
from runfall.timeline import ids
from tests.faults.homes import contents
from tests.faults.old_stores import Moved
from tests.relay.machines import Dashboard, Machine
from tests.support.pipeline import AGENT, Pipeline
from tests.support.story import Story


def write_recordings(homes, stores, now):
    for home in homes.iterdir():
        source = Moved(home.name.partition("+")[0], home)
        with Pipeline(stores / home.name, lambda source=source: [source], now=now) as pipeline:
            pipeline.drain()


def write_scenes(stores):
    for name, batches in {**scenes(), "conflicts": [conflicts()]}.items():
        with Pipeline(stores / name, now=NOW) as pipeline:
            for batch in batches:
                pipeline.tell(*batch)


def write_forgotten(stores):
    with Pipeline(stores / "forgotten", now=NOW) as pipeline:
        pipeline.tell(*history(Story("forgotten")), *history(Story("pruned")), main.prompt(9))
        with pipeline.store.writing(NOW) as writer:
            upkeep.forget(writer, ids.session_id(AGENT, "forgotten"), for_good=True)
            upkeep.forget(writer, ids.session_id(AGENT, "pruned"), for_good=False)


def write_mirrored(stores):
    with (
        Machine(stores / "laptop", "laptop", now=NOW) as laptop,
        Dashboard(stores / "mirrored", now=NOW) as desk,
    ):
        desk.take(laptop.tell(*scenes()["waits"][0]).parcels())
        with desk.store.writing(NOW) as writer:
            writer.db.execute(
                "INSERT INTO checkpoints VALUES ('nats', 'position', ?, x'5b5d')", (READER_VERSION,)
            )


if __name__ == "__main__":
    homes, stores = map(Path, sys.argv[1:3])
    write_recordings(homes, stores, int(sys.argv[3]))
    with fixed_clock():
        write_scenes(stores)
        write_forgotten(stores)
        write_mirrored(stores)
    for store in stores.iterdir():
        (store / "contents.json").write_text(json.dumps(contents(store)))
