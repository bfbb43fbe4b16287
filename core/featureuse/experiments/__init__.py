"""The dissertation's experiments on generated or public data. Each shows the published result beside ours.

They need no study. `analysis.py` lets a study keep them among its analyses.
"""
