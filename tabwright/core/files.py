"""Write files so that a save that is cut short leaves the earlier ones whole."""

from pathlib import Path

from tabwright.core.errors import TabwrightError


def write_files(files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        partial = path.with_name(f".{path.name}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            partial.replace(path)
        except OSError as error:
            raise TabwrightError(f"{path} cannot be written: {error.strerror}.") from error
