"""Test statistics and their null distributions. Arrays in, results out. docs/method.md has the formulas.

Arrays keep rows last, sorted by label. Shapes are written with n rows, L labels, S scores, and J and K basis
functions of the feature and of a score.
"""
