"""The one button that starts a scan."""

from typing import Any

import streamlit as st

from featureuse.analyses.discovering.scan import asked_by
from featureuse.runner.records import put_analysis
from featureuse.storage.settings import Analysis, Model
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session


def button(state: Snapshot, model: Model, **style: Any) -> None:
    scanned = any(one.kind in ("scan", "invited") for one in state.settings.analyses)
    label = "Look for what I have not tested" + " :gray[:small[(47 MB download)]]" * (not scanned)
    if st.button(
        label, icon=":material/search:", help="A pretrained network is downloaded once. No image leaves.", **style
    ):
        options = {name: value for name, value in asked_by(state.settings).items() if value is not None}
        put_analysis(state.study, Analysis(kind="scan", model=model.name, options=options))
        session.compute(state.study)
        st.session_state.update({"model": model.name, "discover tab": "Scan"})
        session.go("discover")
