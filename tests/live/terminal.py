"""Types into one tmux pane, and reads its screen."""

from tests.support.server import wait_for


class Terminal:
    def __init__(self, tmux, pane):
        """`tmux` runs a tmux command on the pane's server, and returns its output."""
        self._tmux, self.pane = tmux, pane

    def enter(self, text, echo=None):
        """Agents take an Enter that comes with the text for a part of a paste, so it waits for the echo."""
        echo = echo or text
        before = self.screen().count(echo)
        self.press("-l", text)
        wait_for(lambda: self.screen().count(echo) > before, f"the echo of {text}")
        self._tmux("run-shell", "sleep 0.4")
        self.press("Enter")

    def accept(self, text):
        """Takes the first choice of the prompt that shows `text`."""
        self.see(text)
        self.press("Enter")

    def press(self, *keys):
        self._tmux("send-keys", "-t", self.pane, *keys)

    def screen(self):
        return self._tmux("capture-pane", "-t", self.pane, "-p", "-J")

    def see(self, text):
        try:
            wait_for(lambda: text in self.screen(), f"{text!r} on the screen")
        except AssertionError as error:
            error.add_note(self.screen())
            raise
