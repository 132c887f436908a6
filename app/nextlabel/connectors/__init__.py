"""Bridges to labelling tools. Each runs beside the service and talks to both sides over HTTP."""
