import click
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from runfall.cli.serve import serve
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.health import ProblemError
from runfall.outputs import otlp
from tests.support.server import Server, wait_for
from tests.support.story import Story, at

main, child = Story(), Story("child")
RUN = (
    main.prompt(0, "secret prompt"),
    main.call(1, "a", input={"command": "secret command"}),
    main.result(2, "a", "error", result="secret output", exit_code=3),
    *main.whole_call(3, 9, "go", "Task"),
    main.spawn("go", child="child"),
    child.prompt(4),
    *child.whole_call(5, 6, "inner", "grep"),
    child.end(7),
    main.end(10),
)


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(otlp, "SETTLE_SECONDS", 0)


def sender(pipeline, inbox, bodies=False):
    return otlp.TraceSender(f"http://{inbox.address}", {}, pipeline.store.reader, bodies=bodies)


def flush(pipeline, sender):
    while sender.deliver(pipeline.store.reader):
        pass


def traces(inbox):
    requests = (ExportTraceServiceRequest.FromString(body) for _, _, body in inbox.posts)
    return [list(request.resource_spans[0].scope_spans[0].spans) for request in requests]


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def test_a_finished_run_is_one_trace_with_its_calls_and_subagents(pipeline, inbox):
    sending = sender(pipeline, inbox)
    flush(pipeline.tell(*RUN[:-1]), sending)
    assert inbox.posts == []
    flush(pipeline.tell(*RUN), sending)

    ((run, bash, task, helper, grep),) = traces(inbox)
    parents = [span.parent_span_id for span in (run, bash, task, helper, grep)]
    assert parents == [b"", run.span_id, run.span_id, task.span_id, helper.span_id]
    assert len({span.trace_id for span in (run, bash, grep)}) == 1
    assert (run.name, bash.name) == ("invoke_agent test-agent", "execute_tool bash")
    assert (bash.start_time_unix_nano, bash.end_time_unix_nano) == (at(1) * 10**6, at(2) * 10**6)
    assert (bash.status.code, attributes(bash)["process.exit.code"]) == (bash.status.STATUS_CODE_ERROR, 3)
    assert (inbox.posts[0][0], b"secret" in inbox.posts[0][2]) == ("/v1/traces", False)


def test_all_agents_of_a_workflow_are_under_its_call(pipeline, inbox):
    sending, lead, agents = sender(pipeline, inbox), Story("lead"), (Story("one"), Story("two"))
    for agent in agents:
        pipeline.tell(agent.seen(token="flow", parent="lead"), agent.prompt(2), agent.end(3))
    launch = *lead.whole_call(1, 4, "go", "Workflow"), lead.spawn("go", token="flow", several=True)
    flush(pipeline.tell(lead.prompt(0), *launch, lead.end(5)), sending)
    ((_, workflow, *spans),) = traces(inbox)
    assert [span.parent_span_id for span in spans] == [workflow.span_id] * 2


def test_bodies_go_only_on_request(pipeline, inbox):
    sending = sender(pipeline, inbox, bodies=True)
    flush(pipeline.tell(*RUN), sending)
    run, bash, *_ = traces(inbox)[0]
    assert "secret prompt" in attributes(run)["gen_ai.input.messages"]
    assert attributes(bash)["gen_ai.tool.call.result"] == "secret output"


def test_an_outage_and_a_restart_lose_and_repeat_nothing(pipeline, inbox):
    sending = sender(pipeline, inbox)
    flush(pipeline.tell(*RUN), sending)
    inbox.status = 503
    with pytest.raises(ProblemError, match="503"):
        flush(pipeline.tell(main.prompt(20), main.end(21), main.prompt(30), main.end(31)), sending)
    inbox.status = 200
    flush(pipeline.restart(), sender(pipeline, inbox))
    assert [attributes(trace[0])["runfall.run.number"] for trace in traces(inbox)] == [1, 2, 3]


def test_a_run_that_reopens_sends_only_its_new_calls(pipeline, inbox):
    sending = sender(pipeline, inbox)
    flush(pipeline.tell(*RUN), sending)
    flush(pipeline.tell(*main.whole_call(11, 12, "more", "read"), main.end(13)), sending)
    first, (run, more) = traces(inbox)
    assert (run.span_id, more.name) == (first[0].span_id, "execute_tool read")


def test_old_history_is_not_sent_and_a_refused_trace_holds_up_no_other(pipeline, inbox):
    sending, inbox.status = sender(pipeline, inbox), 400
    flush(pipeline.tell(main.prompt(-86_400), main.end(-86_399), *RUN), sending)
    assert (inbox.tries, sending.health.skipped) == (1, 1)


def test_the_option_sends_a_live_run_with_its_headers(tmp_path, inbox):
    session = ClaudeCodeWriter(tmp_path / "agent", cwd="/shop", title="Build")
    arguments = ["--otlp", f"http://{inbox.address}", "--otlp-header", "Authorization=Bearer%20t"]
    with Server(tmp_path, "--claude-code", tmp_path / "agent", *arguments):
        session.prompt("Build it")
        session.result(session.call(Shell("make")), "built")
        session.finish("Done.")
        (trace,) = wait_for(lambda: traces(inbox))
    assert [span.name for span in trace] == ["invoke_agent claude-code", "execute_tool Bash"]
    assert inbox.posts[0][1]["Authorization"] == "Bearer t"


@pytest.mark.parametrize("header", ["Authorization: Basic s3cret==", "s3cret", "=s3cret", "A=s3cret%0A"])
def test_a_header_that_could_not_be_sent_is_refused_without_being_quoted(header):
    with pytest.raises(click.BadParameter, match="write it like") as refusal:
        serve.make_context("serve", ["--otlp-header", header])
    assert "s3cret" not in refusal.value.format_message()
