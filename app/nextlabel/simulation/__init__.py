"""The loop on labelled data, whose labels answer the tasks."""
