import random
import time

from tests.faults.homes import assert_catches_up


def test_kills_while_indexing_and_while_files_grow_lose_and_repeat_nothing(homes):
    chance = random.Random(0)
    for number in range(150):
        homes.turn(f"old{number % 3}", f"Step {number}", output=chance.randbytes(3000).hex())
    with homes.server() as server:
        for life in range(5):
            if life == 3:
                server.wait_indexed()
            for _ in range(chance.randrange(1, 4)):
                homes.begin("live")
                time.sleep(chance.uniform(0, 0.03))
                homes.end("live")
            homes.begin(f"cut{life}")
            time.sleep(chance.uniform(0, 0.03))
            server.kill()
            homes.end(f"cut{life}")
            server.start()
        assert_catches_up(server.wait_indexed(), homes.clean_contents())
        assert server.output == f"runfall is at {server.url}/\n"
