"""All torch code. It imports without the service."""
