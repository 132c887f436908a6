"""Settings, from `NEXTLABEL_*` environment variables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _words(value: Any) -> Any:
    return [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value


class Settings(BaseSettings):
    """Each URL that is left empty means a file or folder in `data_dir`."""

    model_config = SettingsConfigDict(env_prefix="NEXTLABEL_", frozen=True)

    data_dir: Path = Path("nextlabel-data")
    database_url: str = ""
    broker_url: str = ""
    storage_url: str = ""
    weights_dir: Path | None = None
    max_upload_bytes: int = Field(64 * 2**30, gt=0)
    max_json_bytes: int = Field(8 * 2**20, gt=0)
    max_label_file_bytes: int = Field(256 * 2**20, gt=0)
    cache_bytes: int = Field(20 * 2**30, gt=0)
    models_kept: int = Field(3, ge=2)  # the previous version may still be in use as the next appears
    import_prefixes: Annotated[list[str], NoDecode, BeforeValidator(_words)] = []
    allow_private_webhooks: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    job_lease_seconds: float = Field(20, gt=0)

    def prepared_dir(self) -> Path:
        """Private to its owner, as it holds the labels and the first token."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve()
