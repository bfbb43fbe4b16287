"""Other sites and other links between feature and label, and the shortcuts that data invites."""
