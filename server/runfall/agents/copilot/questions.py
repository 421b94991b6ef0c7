"""Reads what `ask_user` asked: a message, and a form that is described by a JSON Schema."""

from typing import Any

from runfall.agents.fields import Json, as_dict, as_dicts, as_text, member
from runfall.toolspec import Question

_ANSWERED = "User responded:"


def questions_asked(arguments: Any, result: str) -> list[Question]:
    message = as_text(member(arguments, "message"))
    form = as_dict(member(member(arguments, "requestedSchema"), "properties"))
    fields = {name: as_dict(field) for name, field in form.items()}
    if not message:
        return []
    if len(fields) > 1:  # the result gives their answers in one text, so they are not matched to fields
        asked = (
            Question(as_text(each.get("title")) or name, _options(each)) for name, each in fields.items()
        )
        return [Question(message, {}), *asked]
    answers = [result.removeprefix(_ANSWERED).strip()] if result.startswith(_ANSWERED) else []
    return [Question(message, _options(next(iter(fields.values()), {})), answers)]


def _options(field: Json) -> dict[str, str]:
    choice = as_dict(field.get("items")) or field
    if isinstance(values := choice.get("enum"), list):
        return {str(value): "" for value in values}
    titled = as_dicts(choice.get("oneOf") or choice.get("anyOf"))
    return {as_text(each.get("const")): as_text(each.get("title")) for each in titled}
