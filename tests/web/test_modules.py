"""The page's pure modules, run in the browser as they are served."""

import json

import pytest

from tests.support.browser import leave

IMPORTS = """
const { duration, elapsed } = await import("./lib/format.js");
const { TimeScale, gapsBetween } = await import("./lib/time-scale.js");
const { Rows } = await import("./data/rows.js");
const { now, correctClock } = await import("./lib/clock.js");
const { shortSummary, tint } = await import("./labels/calls.js");
const { sections } = await import("./sidebar/sections.js");
const { channelName } = await import("./labels/sessions.js");
"""


@pytest.fixture(scope="module")
def run(tab, site):
    tab.goto(f"{site.url}/healthz")
    yield lambda body: tab.evaluate(f"async () => {{ {IMPORTS} {body} }}")
    leave(tab)


def test_durations_roll_over_without_a_sixty(run):
    lengths = [-5, 0, 999.4, 999.6, 2300, 59_949, 59_950, 100_000, 3_599_990, 79_500_000, 273_600_000]
    expected = ["0ms", "0ms", "999ms", "1.0s", "2.3s", "59.9s", "1m", "1m 40s", "1h", "22h 5m", "3d 4h"]
    assert run(f"return {lengths}.map(duration)") == expected


def test_ticks_are_round_and_stay_apart_when_zoomed_far_into_a_long_run(run):
    labels = (
        "return new TimeScale({ start: 0, end: %d }, { window: %s }).ticks(460).map((tick) => tick.label)"
    )
    assert run(labels % (100_000, "undefined")) == ["0", "20s", "40s", "1m", "1m 20s", "1m 40s"]
    assert run(labels % (0, "undefined")) == ["0"]
    deep = run(labels % (79_200_000, "{ start: 3_661_000, end: 3_661_050 }"))
    assert deep[:3] == ["1h 1m 1s", "1h 1m 1.01s", "1h 1m 1.02s"]


def test_a_folded_scale_keeps_order_and_can_be_inverted(run):
    result = run("""
        const whole = { start: 0, end: 3_600_000 };
        const busy = [{ start: 5000, end: 6000 }, { start: 6200, end: 7000 }, { start: 3e6, end: 3e6 + 3 }];
        const scale = new TimeScale(whole, { idle: gapsBetween(whole, busy) });
        const times = [0, 2500, 5000, 6100, 7000, 1e6, 3e6 + 3, 3_600_000];
        const positions = times.map((ts) => scale.position(ts));
        const back = positions.map((position) => scale.timeAt(position));
        return { folds: scale.folds.length, times, positions, back };
    """)
    assert result["folds"] == 3
    assert result["positions"] == sorted(set(result["positions"]))
    assert (result["positions"][0], result["positions"][-1]) == (0, 1)
    assert result["positions"][4] - result["positions"][2] > 0.9
    assert result["back"] == pytest.approx(result["times"])


def test_zoom_keeps_its_anchor_and_panning_stops_at_the_edge(run):
    assert run("""
        const whole = { start: 1000, end: 2000 };
        const window = new TimeScale(whole).zoomed(2, 0.2);
        const zoomed = new TimeScale(whole, { window });
        return [window, zoomed.panned(5), zoomed.zoomed(0.1, 0.5) ?? "all"];
    """) == [{"start": 1100, "end": 1600}, {"start": 1500, "end": 2000}, "all"]


def test_the_higher_rev_wins_and_a_late_answer_revives_nothing(run):
    assert run("""
        const rows = new Rows();
        const call = (id, rev) => ({ id, rev, run_id: "r", index: rev });
        const held = () => rows.calls.of("r").map(({ id, rev }) => id + rev);
        rows.apply({ runs: [{ id: "r", session_id: "s", rev: 1 }], calls: [call("a", 5), call("b", 3)] });
        rows.apply({ calls: [call("a", 4)], removed: [{ kind: "calls", id: "b", rev: 6 }] });
        rows.apply({ calls: [call("b", 3)] });
        const before = held();
        rows.apply({ removed: [{ kind: "sessions", id: "s", rev: 7 }] });
        return [before, rows.size];
    """) == [["a5"], 0]


def test_the_clock_follows_the_server_and_ignores_a_slow_frame(run):
    assert run("""
        const ahead = () => Math.round((now() - Date.now()) / 1000);
        return [3_600_000, 3_598_000, -60_000].map((offset) => (correctClock(Date.now() + offset), ahead()));
    """) == [3600, 3600, -60]


def test_keyed_sessions_are_grouped_under_their_agent_with_main_first(run):
    assert run("""
        const keys = ["agent:ops:whatsapp:direct:+15550100", "agent:ops:main", null, "agent:home:cron:news"];
        const sessions = keys.map((key, at) => ({ id: String(at), key, last_ts: 9 - at, start_ts: 0 }));
        return sections(sessions, new Map(), 9).map((each) => [each.heading, each.sessions.map(channelName)]);
    """) == [
        ["Agent ops", ["Main", "WhatsApp · +15550100"]],
        ["Today", [None]],
        ["Agent home", ["Cron · news"]],
    ]


def test_mcp_servers_differ_in_hue_and_stay_among_the_pinks(run):
    hues = run("""
        return ["github", "sentry", "postgres", "tracker", "linear", "playwright"].map((mcp_server) => {
          const bar = document.createElement("span");
          tint(bar, { family: "mcp", mcp_server });
          return Number(bar.style.getPropertyValue("--hue"));
        });
    """)
    assert len(set(hues)) >= 5
    assert all(325 <= hue < 370 for hue in hues)


def test_liveness_is_no_blind_spot_while_a_source_tells_it(run):
    told = run("""
        const { status } = await import("./data/status.js");
        const agents = [{ name: "acme", label: "Acme", records_waiting: true, records_liveness: false }];
        return [false, true].map((tells_liveness) => {
          status.update({ agents, sources: [{ agent: "acme", tells_liveness }] });
          return status.blindSpot("acme") ?? "";
        });
    """)
    assert told == ["Acme does not record whether it is still running.", ""]


@pytest.mark.parametrize(
    ("cwd", "summary", "expected"),
    [
        ("/app", "/app/src/app/page.tsx, /app/b.ts", "src/app/page.tsx, b.ts"),
        ("/app", "/srv/app/main.py", "/srv/app/main.py"),
        ("/app", "/apple/main.py", "/apple/main.py"),
        ("/dev/c++ (old)", "TODO in /dev/c++ (old)/src", "TODO in src"),
        ("C:\\shop", "C:\\shop\\cart.py", "cart.py"),
        ("/", "/etc/hosts", "/etc/hosts"),
    ],
)
def test_a_summary_loses_the_folder_only_where_a_path_starts_with_it(run, cwd, summary, expected):
    shortened = run(f"""
        const rows = new Rows();
        rows.apply({{ sessions: [{{ id: "s", rev: 1, cwd: {json.dumps(cwd)} }}] }});
        return shortSummary(rows, {{ session_id: "s", family: "write", summary: {json.dumps(summary)} }});
    """)
    assert shortened == expected
