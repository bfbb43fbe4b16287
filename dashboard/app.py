"""Run with `streamlit run`. Streamlit reads its settings from the `.streamlit` folder beside this file."""

from featureuse_ui.navigation import main

main()
