"""Work beside the audit, a file each: options in, a typed result out. `drawing` turns results into blocks.

The dashboard reads saved results without torch, so these files import it only where they compute.
"""
