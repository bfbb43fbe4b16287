"""The one button that starts a scan."""

from typing import Any

import streamlit as st

from featureuse.runner.records import put_analysis
from featureuse.storage.settings import Analysis, Model
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session


def button(state: Snapshot, model: Model, **style: Any) -> None:
    scanned = any(one.kind == "scan" for one in state.settings.analyses)
    label = "Look for what I have not tested" + " :gray[:small[(47 MB download)]]" * (not scanned)
    if st.button(
        label, icon=":material/search:", help="A pretrained network is downloaded once. No image leaves.", **style
    ):
        put_analysis(state.study, Analysis(kind="scan", model=model.name, options={"known": state.feature_names}))
        session.compute(state.study)
        st.session_state.update({"model": model.name, "discover tab": "Scan"})
        session.go("discover")
