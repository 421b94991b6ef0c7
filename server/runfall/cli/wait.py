"""`runfall wait`."""

import math
import sys
import time
from typing import NamedTuple

import click

from runfall.cli.options import duration_ms, option
from runfall.cli.remote import Row, client_options, sessions_named
from runfall.cli.session_name import SESSION_HELP, only_id
from runfall.client import Client, ClientError, NotRunningError
from runfall.text import printable_line

POLL_SECONDS = 0.2
GRACE_SECONDS = 5.0  # for a prompt that was just sent to reach its transcript

FINISHED, FAILED, CANNOT_TELL, NEEDS_PERSON, TIMED_OUT = 0, 1, 2, 3, 124


class Outcome(NamedTuple):
    exit_code: int
    text: str


@click.command(epilog=f"SESSION is {SESSION_HELP}.")
@click.argument("session")
@option("--timeout", "timeout_ms", type=duration_ms, metavar="TIME", help="Give up after this long.")
@client_options
def wait(session: str, timeout_ms: int | None, client: Client) -> None:
    """Block until a session's run ends or needs you.

    It exits with 0 if the run finished; 1 if it failed, was interrupted or died; 3 if it needs you; 124 at
    the timeout; and 2 if there is no such session or no runfall. A session at rest is given 5 s to start a
    run, so it is safe to call just after sending a prompt.
    """
    deadline = time.monotonic() + (timeout_ms / 1000 if timeout_ms else math.inf)
    try:
        outcome = Waiter(client, session).wait(deadline)
    except (ClientError, click.ClickException) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(CANNOT_TELL)
    click.echo(printable_line(outcome.text))
    sys.exit(outcome.exit_code)


class Waiter:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name  # replaced by the id once the session is seen at work: a folder's latest may change
        self._has_looked = False
        self._initial_run_state: tuple[object, ...] | None = None  # of the last run, at the first look
        self._grace_end = time.monotonic() + GRACE_SECONDS

    def wait(self, deadline: float) -> Outcome:
        is_lost = False
        while True:
            is_late = time.monotonic() >= deadline
            try:
                if outcome := self.look(is_last=is_late):
                    return outcome
                is_lost = False
            except NotRunningError:
                if not self._has_looked:
                    raise
                if not is_lost:
                    click.echo(f"The runfall at {self._client.url} has stopped. Waiting for it.", err=True)
                is_lost = True
                self._extend_grace()
            if is_late:
                return Outcome(TIMED_OUT, "Timed out")
            time.sleep(POLL_SECONDS)

    def look(self, *, is_last: bool = False) -> Outcome | None:
        """Returns the outcome, if there is one yet."""
        is_indexing = self._client.get("/api/status")["indexing"]
        found = sessions_named(self._client, self._name)
        session = found[0] if len(found) == 1 else None
        run = self._last_run(session) if session else None
        run_state = (run["id"], run["status"], run["end_ts"]) if run else None
        if not self._has_looked or is_indexing:  # a run that turns up in history is not a new one
            self._has_looked, self._initial_run_state = True, run_state
        if is_indexing:
            self._extend_grace()
            return None
        is_grace_over = is_last or time.monotonic() >= self._grace_end
        if session is None:
            if found or is_grace_over:
                only_id(self._name, (each["id"] for each in found))  # raises, with the reason
            return None
        if waiting := self._waiting(session):
            return Outcome(NEEDS_PERSON, f"Needs you: {waiting['waiting_for'] or 'input needed'}")
        if session["state"] == "working" or session["unreachable"]:
            self._name = session["id"]
            self._extend_grace()
            return None
        has_ended = run is not None and run["status"] != "open" and run_state != self._initial_run_state
        return (self._death(session) or _outcome(run)) if has_ended or is_grace_over else None

    def _extend_grace(self) -> None:
        self._grace_end = time.monotonic() + GRACE_SECONDS

    def _last_run(self, session: Row) -> Row | None:
        runs = self._client.get(f"/api/sessions/{session['id']}/runs", limit="1", calls="false")["runs"]
        return next(iter(runs), None)

    def _death(self, session: Row) -> Outcome | None:
        """A run that its agent's death ended is only `interrupted`. The alert has the cause."""
        lanes = self._client.get("/api/board")["sessions"]
        alerts = (alert for lane in lanes if lane["id"] == session["id"] for alert in lane["alerts"])
        return next((Outcome(FAILED, alert["text"]) for alert in alerts if alert["kind"] == "died"), None)

    def _waiting(self, session: Row) -> Row | None:
        """The session or subagent that waits for the person."""
        if session["state"] == "waiting":
            return session
        return next(
            iter(self._client.get("/api/sessions", under=session["id"], state="waiting")["sessions"]), None
        )


def _outcome(run: Row | None) -> Outcome:
    match run and run["status"]:
        case None:
            return Outcome(CANNOT_TELL, "The session has no run")
        case "ok":
            return Outcome(FINISHED, "Finished")
        case "error" if run:
            return Outcome(FAILED, f"Failed: {run['error']}" if run["error"] else "Failed")
        case "open":
            return Outcome(FAILED, "The agent stopped without ending its run")
    return Outcome(FAILED, "Interrupted")
