"""A corpus's files: from the user's folder, or else from upstream."""

import io
import pickle
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fairseq_coopgan.data.text import DECOMPRESSORS
from fairseq_coopgan.errors import UserError, require

ARRAY_PARTS = ("_reconstruct", "ndarray", "dtype")


class Upstream(NamedTuple):
    folder: str  # where it may lie under `--data`, and in the cache
    name: str
    url: str
    sha256: str | None = None


def on_github(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


class Files:
    def __init__(
        self, data: Path | None, cache: Path | None = None, mirror: str | None = None
    ) -> None:
        require(data is None or data.is_dir(), f"--data {data}: no such folder")
        self._data, self._cache, self._mirror = data, cache, mirror

    def local(self, folder: str, name: str) -> Path | None:
        """Under `--data` or its `folder`, compressed or not."""
        places = [self._data / folder, self._data] if self._data else []
        paths = (place / (name + end) for place in places for end in ("", *DECOMPRESSORS))
        return next((path for path in paths if path.is_file()), None)

    def has(self, file: Upstream) -> bool:
        return self._data is None or self.local(file.folder, file.name) is not None

    def get(self, file: Upstream) -> Path:
        """With `--data`, nothing is downloaded."""
        if self._data is None:
            return self._download(file)
        if path := self.local(file.folder, file.name):
            return path
        raise UserError(
            f"--data {self._data} has no {file.folder}/{file.name}; it is at {file.url}"
        )

    def _download(self, file: Upstream) -> Path:
        try:
            import pooch
        except ImportError:
            raise UserError(
                "downloads need pooch: pip install 'fairseq_coopgan[recipes]'"
            ) from None
        parts = urlsplit(file.url)
        url = f"{self._mirror.rstrip('/')}/{parts.netloc}{parts.path}" if self._mirror else file.url
        folder = (self._cache or pooch.os_cache("fairseq_coopgan")) / file.folder
        try:
            return Path(pooch.retrieve(url, file.sha256, file.name, folder))
        except ValueError:
            raise UserError(f"{url} does not have the expected checksum, {file.sha256}") from None
        except OSError as error:
            cause = type(error).__name__
            raise UserError(f"cannot download {url} ({cause}); save it under --data DIR") from None


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_array = module.partition(".")[0] == "numpy" and name in ARRAY_PARTS
        if not is_array and (module, name) != ("_codecs", "encode"):
            raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is unsafe to load")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def read_pickle(path: Path) -> Any:
    """Python 2's, of lists, dicts and arrays alone."""
    data = DECOMPRESSORS.get(path.suffix, bytes)(path.read_bytes())
    try:
        return _PlainUnpickler(io.BytesIO(data), encoding="latin1").load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise UserError(f"{path}: {error}") from None
