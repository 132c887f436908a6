"""Scores, costs and stopping rules."""
