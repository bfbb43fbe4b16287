"""Results as Plotly figures, for the dashboard and for notebooks."""
