"""The study's folder: its settings and their history, its cache, its job and its packs. It computes nothing."""
