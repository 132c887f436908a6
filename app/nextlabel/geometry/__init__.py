"""Boxes, tiles and the ground, in NumPy. All lengths are metres."""
