import gzip
import json
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files

import click
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from runfall.cli.serve import serve
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.health import ProblemError
from runfall.outputs import otlp
from runfall.outputs.sink import RetryLaterError
from tests.support.server import Server, scratch_environment, wait_for
from tests.support.story import Story, at

main, child = Story(), Story("child")
PROTOBUF = ("Content-Type", "application/x-protobuf")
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


def test_a_position_that_cannot_be_saved_does_not_stop_the_start(pipeline, inbox, caplog):
    obstacle = pipeline.store.path.parent / "sent"
    obstacle.touch()
    sending = sender(pipeline, inbox)
    assert f"Cannot write {obstacle}" in caplog.text
    obstacle.unlink()
    flush(pipeline.tell(*RUN), sending)
    assert len(inbox.posts) == 1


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


@pytest.mark.parametrize("status", [400, 413, 422, 500])
def test_a_trace_that_is_refused_is_not_sent_again_and_the_reason_is_shown(pipeline, inbox, status):
    sending, inbox.status, inbox.answer_headers = sender(pipeline, inbox), status, [PROTOBUF]
    inbox.answer = b"\x08\x03\x12\x09too\x1bmany!"  # a google.rpc.Status
    flush(pipeline.tell(*RUN), sending)
    (problem,) = sending.health.status().problems
    assert (inbox.tries, problem.cause) == (1, f"The collector refused a trace with {status}: too\ufffdmany!")


def test_spans_that_are_rejected_from_an_accepted_trace_are_counted(pipeline, inbox):
    part = {"rejected_spans": 5, "error_message": "too old"}
    inbox.answer, inbox.answer_headers = (
        ExportTraceServiceResponse(partial_success=part).SerializeToString(),
        [PROTOBUF],
    )
    sending = sender(pipeline, inbox)
    flush(pipeline.tell(*RUN), sending)
    (problem,) = sending.health.status().problems
    assert (inbox.tries, problem.count, problem.cause) == (1, 5, "The collector rejected spans: too old")


@pytest.mark.parametrize(
    ("status", "retry_after", "seconds"),
    [(429, "120", 120), (502, "soon", 0), (503, "Fri, 01 Jan 2500 00:00:00 GMT", 3600), (504, "", 0)],
)
def test_a_busy_collector_is_tried_again_when_it_says(pipeline, inbox, status, retry_after, seconds):
    sending, inbox.status, inbox.answer_headers = (
        sender(pipeline, inbox),
        status,
        [("Retry-After", retry_after)],
    )
    with pytest.raises(RetryLaterError) as raised:
        flush(pipeline.tell(*RUN), sending)
    inbox.status = 200
    flush(pipeline, sending)
    assert (raised.value.seconds, len(traces(inbox))) == (seconds, 1)


@pytest.mark.parametrize(("status", "advice"), [(401, "--otlp-header"), (404, "add /v1/traces")])
def test_a_wrong_option_keeps_the_run_and_its_key_is_never_quoted(pipeline, inbox, status, advice):
    inbox.status, inbox.answer = status, b"bad key hunter22"
    url, headers = f"http://{inbox.address}/otlp", {"Authorization": "Bearer hunter22"}
    sending = otlp.TraceSender(url, headers, pipeline.store.reader, bodies=False)
    with pytest.raises(ProblemError, match=f"{status}: bad key ….*{advice}"):
        flush(pipeline.tell(*RUN), sending)


def test_a_run_names_its_provider_and_its_own_tokens(pipeline, inbox):
    sending = sender(pipeline, inbox)
    first = (main.prompt(0), main.spend(1, 10, input_tokens=3, cache_read_tokens=100), main.end(2))
    flush(pipeline.tell(main.seen(model="claude-opus-5"), *first, main.prompt(3), main.spend(4, 7)), sending)
    ((run,),) = traces(inbox)
    names = ("provider.name", "usage.input_tokens", "usage.output_tokens", "usage.cache_read.input_tokens")
    assert [attributes(run)[f"gen_ai.{name}"] for name in names] == ["anthropic", 103, 10, 100]


def test_a_long_input_is_cut_to_valid_json(pipeline, inbox):
    sending = sender(pipeline, inbox, bodies=True)
    flush(pipeline.tell(*main.whole_call(1, 2, "a", input={"content": "x" * 10**5}), main.end(3)), sending)
    arguments = attributes(traces(inbox)[0][1])["gen_ai.tool.call.arguments"]
    assert len(arguments) <= 32_000
    assert "cut by runfall" in json.loads(arguments)["content"]


@pytest.mark.skipif(sys.platform != "linux", reason="rotel is installed only on Linux")
def test_a_real_collector_takes_a_trace_and_passes_it_on(pipeline, inbox, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    listen = ("--otlp-grpc-endpoint", "127.0.0.1:0", "--otlp-http-endpoint", f"127.0.0.1:{port}")
    export = ("--otlp-exporter-endpoint", f"http://{inbox.address}", "--otlp-exporter-protocol", "http")
    command = [files("rotel") / "rotel-agent", "start", *listen, *export]
    sending = otlp.TraceSender(f"http://127.0.0.1:{port}", {}, pipeline.store.reader, bodies=False)
    pipeline.tell(*RUN)

    def has_arrived():
        with suppress(ProblemError):  # it may not be listening yet
            flush(pipeline, sending)
        return inbox.posts

    with subprocess.Popen(command, env=scratch_environment(tmp_path), stdout=subprocess.DEVNULL) as collector:
        try:
            wait_for(has_arrived, "the trace")
        finally:
            collector.kill()
    inbox.posts = [(path, headers, gzip.decompress(body)) for path, headers, body in inbox.posts]
    assert ([len(spans) for spans in traces(inbox)], sending.health.status().state) == ([5], "ok")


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


@pytest.mark.parametrize(
    "header", ["Authorization: Basic s3cret==", "s3cret", "=s3cret", "A=s3cret%0A", "A=s3cret%E2%82%AC"]
)
def test_a_header_that_could_not_be_sent_is_refused_without_being_quoted(header):
    with pytest.raises(click.BadParameter, match="write it like") as refusal:
        serve.make_context("serve", ["--otlp-header", header])
    assert "s3cret" not in refusal.value.format_message()


def test_a_url_with_only_a_password_is_refused_as_its_status_would_show_it():
    with pytest.raises(ValueError, match="credentials"):
        otlp.endpoint_at("http://:s3cret@127.0.0.1:4318")
