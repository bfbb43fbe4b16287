"""Saliency maps, concepts and interventions."""
