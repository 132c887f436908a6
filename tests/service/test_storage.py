"""S3's rules and failures that SeaweedFS does not show, from a small stand-in on loopback."""

import errno
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from nextlabel.errors import InvalidInput
from nextlabel.storage.buckets import Bucket, Entry
from nextlabel.storage.s3 import S3Storage
from tests.service.stacks import AWS


def refusal(status, code):
    return status, f"<Error><Code>{code}</Code></Error>"


def listing(*keys):
    entries = "".join(f"<Contents><Key>{key}</Key><Size>1</Size></Contents>" for key in keys)
    return 200, f"<ListBucketResult>{entries}</ListBucketResult>"


@pytest.fixture
def s3(monkeypatch):
    """Its `answer` turns a method, a prefix to list and a body into a status, a body and perhaps a length."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            [prefix] = parse_qs(urlsplit(self.path).query).get("prefix", [""])
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            status, body, *length = server.answer(self.command, prefix, sent)
            self.send_response(status)
            self.send_header("Content-Length", str(*length or [len(body)]))
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_HEAD = do_PUT = do_DELETE = respond  # noqa: N815

    for name, value in (AWS | {"AWS_MAX_ATTEMPTS": "1"}).items():
        monkeypatch.setenv(name, value)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"s3://bucket/ours?endpoint=http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("region", "is_named"), [("eu-west-1", True), ("us-east-1", False)])
def test_a_missing_bucket_is_made_in_the_region_that_is_set(s3, tmp_path, monkeypatch, region, is_named):
    monkeypatch.setenv("AWS_DEFAULT_REGION", region)
    made = []
    s3.answer = lambda method, _, body: (
        made.append(body) or (200, "") if method == "PUT" else refusal(404, "NoSuchBucket")
    )
    S3Storage(s3.url, tmp_path, 1).prepare()
    assert [f"<LocationConstraint>{region}<" in body for body in made] == [is_named]


def test_the_right_to_list_only_our_own_folder_is_enough(s3, tmp_path):
    s3.answer = lambda _, prefix, __: (
        listing("ours/", "ours/a.laz") if prefix.startswith("ours/") else refusal(403, "AccessDenied")
    )
    storage = S3Storage(s3.url, tmp_path, 1)
    storage.prepare()
    storage.check()
    assert [each.path for each in Bucket("s3://bucket/ours", [s3.url]).entries()] == ["a.laz"]


def test_one_file_can_be_imported_without_those_whose_names_it_begins(s3):
    s3.answer = lambda _, prefix, __: listing(*(k for k in ("ours/a.laz", "ours/a.laz.old") if k.startswith(prefix)))
    assert list(Bucket("s3://bucket/ours/a.laz", [s3.url]).entries()) == [Entry("ours/a.laz", "a.laz", 1)]


@pytest.mark.parametrize("reply", [(200, "cut short", 1000), refusal(503, "SlowDown")])
def test_an_import_that_breaks_off_is_an_outage_and_one_that_is_refused_is_not(s3, reply):
    bucket, entry = Bucket("s3://bucket/ours", [s3.url]), Entry("ours/a.laz", "a.laz", 1000)
    s3.answer = lambda *_: reply
    with pytest.raises(OSError, match="Storage failed") as raised:
        list(bucket.content(entry))
    assert raised.value.errno == errno.EIO
    s3.answer = lambda *_: refusal(403, "AccessDenied")
    with pytest.raises(InvalidInput, match="AccessDenied"):
        list(bucket.content(entry))


def test_a_refused_upload_says_why(s3, tmp_path):
    s3.answer = lambda *_: refusal(403, "AccessDenied")
    with pytest.raises(OSError, match="AccessDenied"), S3Storage(s3.url, tmp_path, 1).writing("a") as path:
        path.write_text("a")


def test_a_folder_is_deleted_several_objects_at_a_time(s3, tmp_path):
    together = threading.Barrier(4, timeout=5)

    def answer(method, *_):
        if method == "GET":
            return listing(*(f"ours/a/{number}" for number in range(4)))
        together.wait()
        return 204, ""

    s3.answer = answer
    S3Storage(s3.url, tmp_path, 1).delete("a")


def test_a_full_cache_loses_what_is_old_but_not_what_a_slow_job_is_writing(s3, tmp_path):
    s3.answer = lambda *_: (200, "")
    (abandoned := tmp_path / "partial-of-a-dead-job").mkdir()
    with S3Storage(s3.url, tmp_path, 1).writing("slow") as slow:
        slow.write_text("begun")
        for path in (abandoned, slow, slow.parent):
            os.utime(path, (0, 0))
        with S3Storage(s3.url, tmp_path, 1).writing("other") as other:
            other.write_text("other")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "slow"]
