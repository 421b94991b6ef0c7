import pytest

from tests.support.story import Story, named


@pytest.mark.parametrize(
    ("agent", "name", "facts", "command"),
    [
        ("claude-code", "a1", {"cwd": "/src/shop"}, "cd /src/shop && claude --resume a1"),
        ("codex", "a1", {}, "codex resume a1"),
        ("opencode", "a1", {}, "opencode --session a1"),
        ("openclaw", "a1", {"key": "agent:main:main"}, "openclaw tui --session agent:main:main"),
        ("codex", "a; b", {"cwd": "/my $(shop)"}, "cd '/my $(shop)' && codex resume 'a; b'"),
        ("codex", "--yolo", {}, None),
        ("codex", "a1", {"cwd": "/a\x03b"}, None),
        ("test-agent", "a1", {}, None),
    ],
)
def test_the_command_is_the_agents_own_and_safe_to_paste(pipeline, agent, name, facts, command):
    story = Story(name)
    pipeline.tell(story.seen(**facts), story.prompt(0), agent=agent)
    assert named(pipeline, name)["resume_command"] == command
