"""An annotation backend that decides what is worth labelling."""
