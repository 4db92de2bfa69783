"""Files of a model, in a folder or on the Hugging Face hub."""

import re
from pathlib import Path
from typing import Any

from espnet_avsr.io.errors import UserError, first_line

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")


class DownloadError(UserError):
    """The hub could not be reached, or it refused."""

    def __init__(self, repository: str, cause: Exception) -> None:
        super().__init__(f"cannot download {repository} ({first_line(cause)[:60]})")


def is_hub_name(name: str) -> bool:
    """Whether `name` looks like `owner/model[@revision]`, and is not a path that starts in the current folder."""
    return bool(_HUB_NAME.fullmatch(name)) and not Path(name).parent.exists() and not name.lower().endswith(".zip")


def split_revision(name: str) -> tuple[str, str | None]:
    """The repository and the revision of `owner/model@revision`. Any other name has no revision."""
    repository, _, revision = name.partition("@")
    return (repository, revision) if revision and is_hub_name(name) else (name, None)


def from_pretrained(loader: Any, name: str, **settings: Any) -> Any:
    """Calls a class of transformers on a folder or a hub name, which may have a revision."""
    repository, revision = split_revision(name)
    return loader.from_pretrained(repository, **settings, **({"revision": revision} if revision else {}))


def current_revision(repository: str) -> str:
    """The commit that the hub's cache has of it, or else the hub's latest. This downloads only its config."""
    file = find_file(repository, "config.json") or find_file(repository, "config.yaml")
    if file is None:
        raise DownloadError(repository, FileNotFoundError("it has no config"))
    return file.parent.name  # the cache keeps a commit's files in snapshots/<commit>/


def find_file(model: str, file: str, revision: str | None = None) -> Path | None:
    """A file of a folder or of a hub repository; None if there is no such file.

    The hub is asked only if its cache does not know the answer, so a model that was used once works offline.
    """
    if Path(model).exists():
        return Path(model, file) if Path(model, file).is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    model, named_revision = split_revision(model)
    revision = named_revision or revision
    if (cached := try_to_load_from_cache(model, file, revision=revision)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(model, file, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the hub and the network have errors of their own
        # A mirror of the hub may answer 404 without the hub's own error code.
        if isinstance(cause := error.__cause__, errors.HfHubHTTPError) and cause.response.status_code == 404:
            return None
        raise DownloadError(model, error) from None


def local_model_files(model: str) -> list[Path]:
    """The weights and settings that this machine has of a model of transformers. Empty if it has no weights yet."""
    config = find_file(model, "config.json")
    files = sorted(config.parent.iterdir()) if config else []
    weights = [file for file in files if file.suffix in (".safetensors", ".bin")]
    return [*weights, *(file for file in files if file.suffix in (".json", ".txt"))] if weights else []


def download_repository(repository: str) -> Path:
    """The folder with all its files, in the hub's cache."""
    from huggingface_hub import snapshot_download

    name, revision = split_revision(repository)
    try:
        return Path(snapshot_download(name, revision=revision))
    except Exception as error:  # the hub and the network have errors of their own
        raise DownloadError(repository, error) from None
