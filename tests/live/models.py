"""Scripted stand-ins for the model providers' streaming APIs.

A script maps a prompt to its steps, one for each request: a final answer, a list of `Call`s, or a `Failure`.
"""

import json
import threading
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THOUGHT = "That is all there is to do."
SUMMARY = "Check on the shop"  # what Gemini gives when it is asked to sum up a session


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    input: dict | str  # text makes a freeform call
    namespace: str | None = None


@dataclass(frozen=True)
class Failure:
    status: int  # of HTTP
    message: str


class ScriptedModel(ThreadingHTTPServer):
    """Answers a request with the next step of the newest scripted prompt in it."""

    refusal = None  # if set, every request fails with this message

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.steps = {prompt: list(steps) for prompt, steps in script.items()}
        self.last_request = None
        self.flowing = threading.Event()
        self.flowing.set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    @contextmanager
    def stalled(self):
        """Meanwhile, a reply stops after its first event."""
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()

    def next_step(self, request):
        self.last_request = request
        for message in reversed(self.user_messages(request)):
            text = json.dumps(message)
            if prompts := [prompt for prompt in self.steps if prompt in text]:
                steps = self.steps[max(prompts, key=text.rfind)]
                return steps.pop(0) if steps else "Noted."
        return "Noted."

    def user_messages(self, request):
        """Side requests, such as for a title, offer no tools and must not use up a step."""
        messages = request["messages"] if request.get("tools") else []
        return [message for message in messages if message["role"] == "user"]

    def wants_stream(self, path, request):
        return request.get("stream")

    def answer_whole(self, request):
        """The status and the body for a request that wants no stream."""
        return 404, {}

    def stream(self, step, request):
        """The data of the server-sent events that play `step`."""
        raise NotImplementedError


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.server.wants_stream(self.path, request):
            self.send_json(*self.server.answer_whole(request))
            return
        step = Failure(400, self.server.refusal) if self.server.refusal else self.server.next_step(request)
        if isinstance(step, Failure):
            error = {"type": "invalid_request_error", "code": step.status, "message": step.message}
            self.send_json(step.status, {"type": "error", "error": error})
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):  # an interrupted agent hangs up
            for data in self.server.stream(step, request):
                self.wfile.write(server_sent_event(data).encode())
                self.server.flowing.wait()

    def send_json(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def server_sent_event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


class ResponsesModel(ScriptedModel):
    """The OpenAI Responses API."""

    def user_messages(self, request):
        """A request for a title offers tools too, but asks for a format."""
        items = [] if (request.get("text") or {}).get("format") else request["input"]
        return [item for item in items if item.get("role") == "user" or item.get("type") == "agent_message"]

    def stream(self, step, request):
        response = {"id": new_id("resp")}
        yield {"type": "response.created", "response": response}
        for item in [self.answer(step)] if isinstance(step, str) else map(self.call, step):
            yield {"type": "response.output_item.added", "item": item}
            yield {"type": "response.output_item.done", "item": item}
        usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
        yield {"type": "response.completed", "response": {**response, "usage": usage}}

    @staticmethod
    def answer(text):
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}

    @staticmethod
    def call(call):
        item = {"call_id": call.id, "name": call.name, "namespace": call.namespace}
        if isinstance(call.input, str):
            return {**item, "type": "custom_tool_call", "id": new_id("ctc"), "input": call.input}
        return {**item, "type": "function_call", "id": new_id("fc"), "arguments": json.dumps(call.input)}


class MessagesModel(ScriptedModel):
    """The Anthropic Messages API."""

    def stream(self, step, request):
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request["model"]}
        usage = {"input_tokens": 1000, "output_tokens": 1}
        yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
        is_answer = isinstance(step, str)
        for index, (block, delta) in enumerate([self.answer(step)] if is_answer else map(self.call, step)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": "end_turn" if is_answer else "tool_use"}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 50}}
        yield {"type": "message_stop"}

    @staticmethod
    def answer(text):
        return {"type": "text", "text": ""}, {"type": "text_delta", "text": text}

    @staticmethod
    def call(call):
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        return block, {"type": "input_json_delta", "partial_json": json.dumps(call.input)}


class ChatModel(ScriptedModel):
    """The OpenAI Chat Completions API."""

    def stream(self, step, request):
        chunk = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "model": request["model"]}
        if isinstance(step, str):
            delta, reason = {"content": step}, "stop"
        else:
            delta, reason = (
                {"tool_calls": [self.call(*numbered) for numbered in enumerate(step)]},
                "tool_calls",
            )
        yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
        yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}
        yield "[DONE]"

    @staticmethod
    def call(index, call):
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        return {"index": index, "id": call.id, "type": "function", "function": function}


class ThinkingChatModel(ChatModel):
    """Also thinks before each answer, and finds a part of each prompt in its cache."""

    def stream(self, step, request):
        first, last, done = super().stream(step, request)
        last["usage"]["prompt_tokens_details"] = {"cached_tokens": 400}
        if isinstance(step, str):
            yield {**first, "choices": [{"index": 0, "delta": {"reasoning_content": THOUGHT}}]}
        yield from (first, last, done)


class GeminiModel(ScriptedModel):
    """The Gemini API. It thinks before each answer."""

    def wants_stream(self, path, request):
        return ":streamGenerateContent" in path

    def answer_whole(self, request):
        return 200, {"totalTokens": 10, **next(self.stream(SUMMARY, request))}

    def user_messages(self, request):
        """A tool's result is in the user's role too, and may quote a prompt."""
        offers_tools = any(tool.get("functionDeclarations") for tool in request.get("tools", []))
        messages = request["contents"] if offers_tools else []
        parts = [part for message in messages if message["role"] == "user" for part in message["parts"]]
        return [part for part in parts if "text" in part]

    def stream(self, step, request):
        if isinstance(step, str):
            parts = [{"text": f"**Summing up**\n{THOUGHT}", "thought": True}, {"text": step}]
        else:
            parts = [{"functionCall": {"id": c.id, "name": c.name, "args": c.input}} for c in step]
        usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 50}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": 1050}}
