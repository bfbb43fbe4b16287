"""Adversarial examples on a study: attacks, τ⁰ and ℜ."""
