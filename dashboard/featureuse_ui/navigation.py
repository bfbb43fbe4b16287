"""The dashboard's frame: its pages, the open study, and the running job."""

import streamlit as st

from featureuse.storage.listings import LISTINGS
from featureuse_ui import session
from featureuse_ui.panels import history, job, locate
from featureuse_ui.views import (
    adversarial,
    analyses,
    cell,
    data,
    discover,
    edit,
    experiments,
    features,
    guide,
    planning,
    rates,
    report,
    results,
    side_by_side,
    site,
    start,
    training,
)
from featureuse_ui.widgets import explained_errors

# Streamlit makes a step of the browser's history out of each choice that the address keeps, so Back would not leave.
ONE_STEP_A_PAGE = """<script>
history.pushState = (state, title, url) => {
  const stays = new URL(url, location).pathname === location.pathname;
  History.prototype[stays ? "replaceState" : "pushState"].call(history, state, title, url);
};
</script>"""


def main() -> None:
    # An emoji, because the browser would fetch a Material icon for the tab from Google.
    st.set_page_config(page_title="FeatureUse", page_icon="🔬", layout="wide", initial_sidebar_state=230)
    LISTINGS.watched = True
    pages = {
        "start": st.Page(start.show, title="Start", icon=":material/home:", default=True),
        "data": st.Page(data.show, title="Data and models", icon=":material/table:", url_path="data"),
        "features": st.Page(features.show, title="Features", icon=":material/checklist:", url_path="features"),
        "results": st.Page(results.show, title="Results", icon=":material/grid_view:", url_path="results"),
        "cell": st.Page(cell.show, title="One cell in detail", url_path="cell", visibility="hidden"),
        "edit": st.Page(edit.show, title="One edit in detail", url_path="edit", visibility="hidden"),
        "report": st.Page(report.show, title="Report", icon=":material/description:", url_path="report"),
    }
    more = {
        "analyses": st.Page(analyses.show, title="Analyses", icon=":material/list:", url_path="analyses"),
        "rates": st.Page(rates.show, title="Subgroups", icon=":material/groups:", url_path="subgroups"),
        "side by side": st.Page(
            side_by_side.show, title="Side by side", icon=":material/compare:", url_path="side-by-side"
        ),
        "site": st.Page(site.show, title="At another site", icon=":material/move_location:", url_path="site"),
        "discover": st.Page(discover.show, title="Discover", icon=":material/search:", url_path="discover"),
        "adversarial": st.Page(adversarial.show, title="Adversarial", icon=":material/bolt:", url_path="adversarial"),
        "training": st.Page(training.show, title="Training", icon=":material/fitness_center:", url_path="training"),
        "experiments": st.Page(
            experiments.show, title="Experiments", icon=":material/science:", url_path="experiments"
        ),
        "planning": st.Page(planning.show, title="How much data?", icon=":material/calculate:", url_path="planning"),
        "guide": st.Page(guide.show, title="Reading a verdict", icon=":material/help:", url_path="guide"),
    }
    st.session_state["pages"] = pages | more
    page = st.navigation({"": list(pages.values()), "More": list(more.values())}, expanded=True)
    # Whatever redraws itself on a timer has the same place on every page. A tick that arrives after a change of page
    # would otherwise write where nothing is, and the browser would go blank.
    with st.container(gap=None):
        progress, watch = st.container(), st.container()
        st.html(ONE_STEP_A_PAGE, unsafe_allow_javascript=True)
    with explained_errors():
        if study := session.current():
            with progress:
                job.show(study, provisional=page.title == "Results")
        last_change = study.history()[:1] if study and study.exists() else None
        if study and last_change is not None:
            with st.container(), explained_errors():
                if page.title != "Start":
                    locate.show(study)
            with st.sidebar, explained_errors():
                history.show(study)
        page.run()
        if study and last_change is not None and study.history()[:1] != last_change:
            st.rerun()  # the page saved something after Undo was drawn
    if LISTINGS.any_slow:
        with watch:
            _watch_large_folders()


@st.fragment(run_every=5)
def _watch_large_folders() -> None:
    if LISTINGS.changed():
        st.rerun()
