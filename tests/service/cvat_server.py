"""Just enough of CVAT's API for its SDK, which checks every request and reply against its own models."""

import io
import json
import re
import threading
from datetime import UTC, datetime
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

from cvat_sdk import models
from cvat_sdk.api_client import Configuration
from cvat_sdk.version import VERSION


def labelled_data(content):
    return models.LabeledData._from_openapi_data(**content, _spec_property_naming=True, _configuration=Configuration())


def page(results):
    return {"count": len(results), "next": None, "previous": None, "results": results}


class CvatServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.projects, self.labels, self.tasks = [], [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def task(self, number):
        task = self.tasks[number]
        people = {"owner": {"username": "owner"}, "assignee": None, "organization": None}
        summaries = {"jobs": {"completed": 0, "validation": 0}, "labels": {}}
        return {"id": number, "name": task["name"], "size": len(task["frames"]), **people, **summaries}

    def answer(self, method, path, number, body):
        task = self.tasks.get(number)
        match method, path:
            case "GET", "server/about":
                return 200, {"name": "", "description": "", "version": VERSION, "logo_url": "", "subtitle": ""}
            case "GET", "projects":
                return 200, page(self.projects)
            case "POST", "projects":
                self.labels = [label | {"id": 10 + index} for index, label in enumerate(body["labels"])]
                self.projects.append({"id": 1, "name": body["name"], "organization": None, "tasks": {}, "labels": {}})
                return 201, self.projects[0]
            case "GET", "labels":
                return 200, page(self.labels)
            case "GET", "tasks":
                return 200, page([self.task(each) for each in self.tasks])
            case "POST", "tasks":
                number = len(self.tasks) + 1
                self.tasks[number] = {"name": body["name"], "frames": [], "job": {"state": "new", "assignee": None}}
                return 201, self.task(number)
            case "GET" | "PATCH", "tasks/#":
                task |= body or {}
                return 200, self.task(number)
            case "POST", "tasks/#/data":
                if isinstance(body, ZipFile):
                    task["frames"] = sorted(body.namelist())
                return 200 if isinstance(body, ZipFile) else 202, {"rq_id": "done"}
            case "GET", "requests/done":
                operation = {"type": "create:task", "target": "task"}
                return 200, {
                    "status": "finished",
                    "message": "",
                    "id": "done",
                    "operation": operation,
                    "created_date": now(),
                }
            case "GET", "tasks/#/data/meta" | "jobs/#/data/meta":
                frames = [{"name": name, "width": 1, "height": 1, "related_files": 0} for name in task["frames"]]
                return 200, {"frames": frames, "deleted_frames": [], "image_quality": 95, "chunks_updated_date": now()}
            case "PUT", "tasks/#/annotations":
                task["annotations"] = body
                return 200, None
            case "GET", "jobs":
                frames = {"start_frame": 0, "stop_frame": len(task["frames"]) - 1}
                facts = {"id": number, "type": "annotation", "updated_date": now(), "issues": {}, "labels": {}}
                return 200, page([task["job"] | frames | facts])
            case "GET", "jobs/#/annotations":
                return 200, task["annotations"]
        return 404, {"detail": f"{method} {path}"}


def now():
    return datetime.now(UTC).isoformat()


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        content, kind = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.headers["Content-Type"] or ""
        body = json.loads(content) if content and "json" in kind else None
        if "Upload-Multiple" in self.headers:
            parts = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + content).get_payload()
            body = ZipFile(io.BytesIO(parts[-1].get_payload(decode=True)))
        path = re.sub(r"\d+", "#", self.path.partition("?")[0].removeprefix("/api/").strip("/"))
        number = re.search(r"(?:/|task_id=)(\d+)", self.path)
        status, reply = self.server.answer(self.command, path, number and int(number[1]), body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b"" if reply is None else json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_PATCH = respond  # noqa: N815

    def log_message(self, *_):
        pass
