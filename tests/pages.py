"""Drawing the dashboard's pages without a browser."""

from pathlib import Path
from unittest import mock

from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from featureuse.storage import library
from featureuse.storage.folder import StudyFolder

APP = Path(__file__).parents[1] / "dashboard" / "app.py"


class Page:
    opener = None

    def __init__(self, folder, name, **state):
        if folder:
            library.remember(StudyFolder(folder))
        self.app = AppTest.from_file(APP, default_timeout=120)
        self.app._page_hash = calc_hash(name)  # `switch_page` takes only files, and these pages are functions
        for key, value in state.items():
            self.app.session_state[key.replace("_", " ")] = value
        self.run()

    def dialog(self, button):
        """A browser redraws only the dialog. Here the whole page is, so its button is pressed again each time."""
        self.opener = button
        return self.run()

    def run(self):
        if self.opener:
            self.widget("button", self.opener).click()
        # The dashboard uses no installed components, and looking through every package for them takes most of a second.
        with mock.patch("streamlit.components.v2.manifest_scanner.scan_component_manifests", return_value=[]):
            self.app.run()
        assert not self.app.exception, self.app.exception[0].stack_trace
        return self

    @property
    def text(self):
        kinds = ("title", "header", "subheader", "markdown", "caption", "info", "success", "warning", "error")
        words = " ".join(element.value for kind in kinds for element in self.app.get(kind))
        return words.replace("\\", "").replace("\u2060", "")

    def widget(self, kind, label, index=0):
        found = [widget for widget in self.app.get(kind) if label in widget.label.replace("\\", "")]
        assert found, f"No {kind} '{label}' among {[widget.label for widget in self.app.get(kind)]}"
        return found[index]

    def click(self, label, index=0):
        self.widget("button", label, index).click()
        return self.run()

    def set(self, kind, label, value, index=0):
        self.widget(kind, label, index).set_value(value)
        return self.run()

    def open(self, key, value=True):
        """A tab or an expander, by the key of its state."""
        self.app.session_state[key] = value
        return self.run()
