"""The ABCD rule of dermoscopy, scored as the rule words it: asymmetry, abrupt border segments, colours and their total.

`lesion` prepares the view that all of them measure. Each scorer's module also has a `draw`.
"""
