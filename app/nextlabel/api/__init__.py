"""The HTTP API: thin routes, one file per resource."""
