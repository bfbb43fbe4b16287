"""Work on a study, grouped by purpose. A file holds an analysis's options, result, computation and drawing.

The dashboard reads saved results without torch, so these files import it only where they compute.
"""
