import pytest
from playwright.sync_api import expect

from tests.agents.claude_code.recordings import transcripts_of, write
from tests.support.browser import visited
from tests.support.server import wait_for
from tests.support.stage import Stage


@pytest.fixture(scope="module")
def workflow_url(tmp_path_factory, tab):
    folder = tmp_path_factory.mktemp("workflow")
    home = write(folder / "recording", transcripts_of("2.1.358-workflow"))
    with visited(Stage(folder, "--claude-code", home), tab) as server:
        wait_for(lambda: len(server.get_all("/api/sessions", "sessions")) == 4)
        (root,) = (
            each for each in server.get_all("/api/sessions", "sessions") if not each["parent_session_id"]
        )
        yield f"{server.url}/#/sessions/{root['id']}/monitor"


def test_the_waterfall_groups_a_workflows_agents_by_phase(page, workflow_url):
    page.goto(workflow_url)
    rows = page.locator(".rows .row")
    agent = ["🔀Agent", "⚡Bash"]
    expect(rows.locator(".row-name")).to_have_text(
        ["🔀Workflow", "🔀Audit", *agent, *agent, "🔀Merge", *agent, "⚡Bash"]
    )
    assert [row.get_attribute("aria-level") for row in rows.all()] == list("1234342341")
    expect(rows.nth(2)).to_contain_text("pears")

    rows.filter(has_text="2 agents").click()
    expect(rows.locator(".row-name")).to_have_text(["🔀Workflow", "🔀Audit", "🔀Merge", *agent, "⚡Bash"])
    assert page.url == workflow_url


def test_the_subagent_tree_lists_a_workflows_agents_under_it(page, workflow_url):
    page.goto(workflow_url)
    page.get_by_role("button", name="Subagents (3)").click()
    nodes = page.get_by_role("treeitem")
    expect(nodes.locator(".cut")).to_have_text(
        [
            "price-audit: Audit the price tables",
            "Audit · pears",
            "Audit · Audit the plum prices",
            "Merge · merge",
        ]
    )
    assert [node.get_attribute("aria-level") for node in nodes.all()] == list("1222")
    nodes.last.click()
    expect(page.locator(".run-heading")).to_contain_text("1 call")
