"""A Python client for the API."""

from nextlabel.client.http import ApiError, JobFailed
from nextlabel.client.project import Client, Project

__all__ = ["ApiError", "Client", "JobFailed", "Project"]
