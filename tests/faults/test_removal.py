"""Sessions that were pruned or forgotten stay away."""

from concurrent.futures import ThreadPoolExecutor

from runfall.cli import main
from tests.faults.homes import DAY_MS, NAMES, assert_catches_up, contents, sessions
from tests.support.server import wait_for


def only(name, found):
    return {id: session for id, session in found.items() if session["runs"][0]["user_prompt"] == name}


def rewrite(homes, session):
    """As a sync tool or an editor would: the same records, in new files or rows."""
    for writer in homes.writers(session).values():
        copy = writer.path.with_name("copy")
        copy.write_bytes(writer.path.read_bytes().replace(b"\n", b"\r\n"))
        copy.replace(writer.path)
    homes.opencode.db.execute("UPDATE message SET time_updated = time_updated + 1")
    homes.opencode.count(f"ses_{session}")


def assert_stays_away(server, homes, session, others=()):
    """Only the kept session and `others` show, once the server has looked again."""
    for disturb in (lambda: rewrite(homes, session), server.restart):
        disturb()
        homes.turn("kept", "More")
        assert_catches_up(server.wait_indexed(), only("kept", homes.clean_contents()) | dict(others))


def test_what_was_forgotten_of_any_agent_never_comes_back(homes, capsys):
    homes.turn("secret")
    homes.turn("kept")
    with homes.server() as server, server.wait_indexed().subscribe() as subscriber:
        assert len(subscriber.catch_up().rows["sessions"]) == 8
        secret = only("secret", contents(server.data_dir)).values()
        commands = [["forget", each["native_id"], "--data-dir", str(server.data_dir)] for each in secret]
        with ThreadPoolExecutor() as together:  # each waits for the server's next look
            list(together.map(lambda command: main(command, standalone_mode=False), commands))
        assert capsys.readouterr().out.count("Forgot") == 4
        subscriber.until(lambda: len(subscriber.rows["sessions"]) == 4)
        homes.turn("secret", "It even goes on")
        (index,) = homes.paths["openclaw"].rglob("sessions.json")
        index.write_text(index.read_text() + "\n")  # OpenClaw rewrites it on every turn

        # OpenClaw reuses a session for later conversations, so its new work must show.
        def new_work():
            found = only("It even goes on", contents(server.data_dir))
            return all(each["state"] == "idle" and each["key"] for each in found.values()) and found

        back = wait_for(new_work)
        assert [(each["agent"], len(each["runs"])) for each in back.values()] == [("openclaw", 1)]
        assert_stays_away(server, homes, "secret", back)


def test_a_pruned_session_of_any_agent_comes_back_only_with_new_work(homes):
    homes.ts -= 10 * DAY_MS
    homes.turn("old")
    homes.ts += 10 * DAY_MS
    homes.turn("kept")
    with homes.server() as server, server.wait_indexed().subscribe() as subscriber:
        assert len(subscriber.catch_up().rows["sessions"]) == 8
    pruning = homes.server("--keep-days", 5)
    pruning.port = server.port
    with pruning as server, subscriber.connect():
        subscriber.until(lambda: len(subscriber.rows["sessions"]) == 4)
        assert [frame["type"] for frame in subscriber.frames].count("snapshot") == 1
        assert_stays_away(server, homes, "old")

        homes.turn("old", "Back")
        subscriber.connect().until(lambda: len(subscriber.rows["sessions"]) == 8)
        back = only("Back", contents(server.data_dir)).values()
        assert sorted((each["agent"], len(each["runs"])) for each in back) == [
            (name, 1) for name in sorted(NAMES)
        ]
        assert len(sessions(server)) == 8
        fresh = homes.clean_contents()
        for each in back:
            assert (each["cwd"], each["model"]) == (fresh[each["id"]]["cwd"], fresh[each["id"]]["model"])
