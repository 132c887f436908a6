"""A request id, a log line and metrics for every request."""

import logging
import re
import time
import uuid
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select, true
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextlabel.api.problems import unexpected_problem
from nextlabel.db.tables import Job
from nextlabel.logs import context
from nextlabel.services.backend import Backend
from nextlabel.services.rounds import count_tasks

logger = logging.getLogger("nextlabel.requests")


class _Queues(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("nextlabel_jobs", "Jobs, by kind and status.", labels=["kind", "status"])
        tasks = GaugeMetricFamily("nextlabel_tasks", "Tasks, by status.", labels=["status"])
        with self._backend.read() as session:
            for kind, status, count in session.execute(
                select(Job.kind, Job.status, func.count()).group_by(Job.kind, Job.status)
            ):
                jobs.add_metric([kind, status], count)
            for state, count in count_tasks(session, true()).items():
                tasks.add_metric([state], count)
        yield from (jobs, tasks)


def new_registry(backend: Backend) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Queues(backend))
    return registry


class Observation:
    """It logs the route's template, never the URL, headers or body, so that no secret can reach the log."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "nextlabel_request_seconds", "Time to answer.", ["method", "route", "status"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else uuid.uuid4().hex
        context.set({"request_id": request_id})
        start, status = time.perf_counter(), 0

        async def tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["x-request-id"] = request_id
            await send(message)

        try:
            await self._app(scope, receive, tagged)
        except Exception as error:
            logger.exception("The request failed.")
            if status:
                raise
            await unexpected_problem(error)(scope, receive, tagged)
        seconds, route = time.perf_counter() - start, getattr(scope.get("route"), "path", None)
        method = scope["method"] if route and status != 405 else "other"
        self._seconds.labels(method, route or "other", status).observe(seconds)
        ids = {name: value for name, value in scope.get("path_params", {}).items() if value.isdecimal()}
        user_id = getattr(scope.get("state", {}).get("caller"), "user_id", None)
        facts = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1), "user_id": user_id}
        return logger.info("request", extra={"facts": ids | facts})
