"""What a verdict does and does not say: the page of the manual."""

from pathlib import Path

import streamlit as st

from featureuse_ui import session

PAGE = "reading-a-verdict.md"


def show() -> None:
    package = Path(__file__).parents[1]
    # A wheel carries the page inside the package; a checkout has it under docs/.
    page = package / PAGE if (package / PAGE).is_file() else package.parents[1] / "docs" / PAGE
    st.markdown(page.read_text(encoding="utf-8"), width=820)
    session.link("results", "Back to the results", ":material/arrow_back:")
