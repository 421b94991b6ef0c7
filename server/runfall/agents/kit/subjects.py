"""Summaries for the tools that most agents have in one form or another. Use one as a `ToolSpec.subject`."""

from typing import Any

from runfall.agents.fields import as_dicts, as_text, member


def questions_asked(tool_input: Any) -> str:
    """The text of each of a call's `questions`."""
    questions = (as_text(each.get("question")) for each in as_dicts(member(tool_input, "questions")))
    return " · ".join(filter(None, questions))
