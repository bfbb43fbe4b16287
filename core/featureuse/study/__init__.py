"""The study folder: its settings, its cache of computed columns, and its jobs."""
