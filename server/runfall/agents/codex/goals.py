"""Follows a goal: after `/goal`, Codex begins turn after turn by itself, and writes no prompt for any."""

from typing import Any

from msgspec import Struct

from runfall.agents.fields import as_list, as_text, json_object, member

TASK = "goal"  # what the later turns are woken by, which ties them to the person's prompt
_SET_BY_PERSON = '<codex_internal_context source="user_goal">'
_CONTINUATIONS = ('<codex_internal_context source="goal">', "<goal_context>")


class Goal(Struct, kw_only=True, omit_defaults=True):
    is_active: bool = False
    is_announced: bool = False  # the person has set one, and its record comes next
    prompt: str = ""  # until a turn begins with it

    def note_message(self, text: str) -> None:
        self.is_announced |= text.startswith(_SET_BY_PERSON)

    def note_output(self, output: Any) -> None:
        """A tool's output, which a script may pass on, is the only record that the model changed the goal."""
        for text in [output, *(member(block, "text") for block in as_list(output))]:
            if as_text(text).startswith('{"goal":'):
                self.update(json_object(text).get("goal"))

    def update(self, goal: Any, *, between_turns: bool = False) -> None:
        was_active, self.is_active = self.is_active, member(goal, "status") == "active"
        if not self.is_active:
            self.prompt = ""
        elif self.is_announced or (between_turns and not was_active):
            self.prompt = f"/goal {as_text(member(goal, 'objective'))}"
        self.is_announced = False

    def take_prompt(self) -> str:
        prompt, self.prompt = self.prompt, ""
        return prompt


def is_continuation(text: str) -> bool:
    """Whether a user-role message tells the model to go on with its goal."""
    return text.startswith(_CONTINUATIONS)
