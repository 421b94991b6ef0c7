import os
from datetime import UTC, datetime

from runfall.agents.fields import epoch_ms
from tests.agents.tours import Recording

FAILED = '[WARNING] [rust:model_events::producer] Model provider request failed {"http_status":429}'


def test_failed_requests_in_the_log_raise_an_alert_also_across_restarts(tmp_path):
    tour = Recording(tmp_path, "copilot/1.0.102", "session-state/*/events.jsonl")
    asked_ts = epoch_ms(tour.cut_after("user.message", "Try once more").records[-1]["timestamp"])
    log = tour.home / "logs/process-1-2.log"
    log.parent.mkdir()
    lines = [f"[INFO] Registering foreground session: {tour.file.parent.name}", FAILED, FAILED, FAILED]
    for nth, line in enumerate(lines):
        ts = asked_ts + nth * 11_000
        with log.open("a") as file:
            print(datetime.fromtimestamp(ts / 1000, UTC).isoformat(), line, file=file)
        os.utime(log, (ts / 1000, ts / 1000))
        tour.read(ts)

    (alert,) = tour.read(asked_ts + 60_000).alerts
    assert (alert.kind, alert.text.endswith("(attempt 3): HTTP 429")) == ("retrying", True)
