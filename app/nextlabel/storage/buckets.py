"""Reading users' own files from the S3 prefixes that the operator has allowed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from botocore.exceptions import ClientError

from nextlabel.errors import Forbidden, InvalidInput


def _place(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def allowing(url: str, allowed: Sequence[str]) -> str:
    """The allowed prefix that holds `url`. It is a whole folder: `s3://a/b` does not allow `s3://a/bc`."""
    if not {".", ".."}.isdisjoint(url.split("/")):
        raise InvalidInput("An S3 prefix cannot hold '.' or '..' as a folder.")
    for prefix in allowed:
        if f"{url}/".startswith(prefix.partition("?")[0].rstrip("/") + "/"):
            return prefix
    raise Forbidden(f"{url} is not under a prefix that the operator has listed in NEXTLABEL_IMPORT_PREFIXES.")


@dataclass(frozen=True)
class Entry:
    key: str
    path: str  # below the prefix
    size: int


class Bucket:
    def __init__(self, url: str, allowed: Sequence[str]) -> None:
        from nextlabel.storage.s3 import s3_client

        self._url, self._s3 = url, s3_client(urlsplit(allowing(url, allowed)).query)
        self._bucket, self._key = _place(url.rstrip("/"))

    def entries(self) -> Iterator[Entry]:
        """A folder is listed with its slash, as a policy for `folder/*` refuses the bare name."""
        folder, is_folder = f"{self._key}/".lstrip("/"), False
        with _refusal_as(f"{self._url} cannot be listed"):
            for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=folder):
                for each in page.get("Contents", []):
                    is_folder = True
                    if not each["Key"].endswith("/"):  # consoles mark a folder with an empty object
                        yield Entry(each["Key"], each["Key"].removeprefix(folder), each["Size"])
            if not is_folder:
                first = self._s3.list_objects_v2(Bucket=self._bucket, Prefix=self._key, MaxKeys=1)
                for each in first.get("Contents", []):
                    if each["Key"] == self._key:
                        yield Entry(each["Key"], each["Key"].rpartition("/")[2], each["Size"])

    def content(self, entry: Entry) -> Iterator[bytes]:
        with _refusal_as(f"{entry.path} cannot be fetched"):
            yield from self._s3.get_object(Bucket=self._bucket, Key=entry.key)["Body"].iter_chunks(2**20)


@contextmanager
def _refusal_as(problem: str) -> Iterator[None]:
    """Any other failure is an outage, which a job waits out."""
    from nextlabel.storage.s3 import as_os_errors

    with as_os_errors():
        try:
            yield
        except ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
                raise
            raise InvalidInput(f"{problem} ({error.response['Error']['Code']}).") from error
