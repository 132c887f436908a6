"""Files in and out, as NumPy arrays."""
