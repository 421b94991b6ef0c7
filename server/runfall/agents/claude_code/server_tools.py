"""Reads the tools that run at the provider. Both the call and its result are blocks of the model's reply."""

from runfall.agents.claude_code.records import block_text
from runfall.agents.fields import Json, as_integer, as_text, member
from runfall.agents.kit import Spot, content_text
from runfall.events import CallEnded

CALLS = ("server_tool_use", "mcp_tool_use")


def is_result(block: Json) -> bool:
    return as_text(block.get("type")).endswith("_tool_result") and bool(as_text(block.get("tool_use_id")))


def ended(spot: Spot, block: Json) -> CallEnded:
    content = block.get("content")
    exit_code = as_integer(member(content, "return_code"))
    failed = block.get("is_error") or exit_code or as_text(member(content, "type")).endswith("_error")
    result = content_text(content, _result_text)
    return CallEnded(**spot, status="error" if failed else "ok", result=result, exit_code=exit_code)


def _result_text(block: object) -> str:
    match block:
        case {"error_code": str(code)}:
            return code
        case {"type": "web_search_result", "title": str(title), "url": str(url)}:
            return f"{title}\n{url}"
        case {"type": "web_fetch_result", "content": {"source": {"type": "text", "data": str(text)}}}:
            return text
        case {"type": "web_fetch_result", "content": document}:
            return block_text(document)
        case {"tool_references": list(tools)}:
            return "\n".join(map(block_text, tools))
        case {"stdout": str(stdout), "stderr": str(stderr)}:
            return stdout + stderr
        case {"text": str(text)}:
            return text
        case {"encrypted_content": _}:
            return "[The provider encrypted this result.]"
    return block_text(block)
