"""Get a model onto disk in the form that the runtime loads: download, quantize and convert, once."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tabwright.core.errors import UsageError
from tabwright.llm.downloads import downloaded

WORKER = [sys.executable, "-P", "-m", "tabwright.llm.worker"]
_READY = "openvino_model.xml"
_HUB_NAME = re.compile(r"[\w.-]+/[\w.-]+(/.+\.gguf)?")

Notify = Callable[[str], None]


def identity(model: str) -> str:
    """Changes when a local model's files do."""
    path = Path(model).expanduser()
    if not path.exists():
        return model
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    return json.dumps([str(path.resolve()), *([file.stat().st_size, file.stat().st_mtime_ns] for file in files)])


def check_name(model: str) -> None:
    on_hub = not model.startswith(".") and _HUB_NAME.fullmatch(model) and not _is_missing_file(model)
    if not on_hub and not Path(model).expanduser().exists():
        raise UsageError(f"Model {model} is no file or folder, and no name such as openai/NAME or PUBLISHER/NAME.")


def prepared(model: str, cache: Path, notify: Notify) -> Path:
    check_name(model)
    path = Path(model).expanduser()
    if (path / _READY).exists():
        return path
    digest = hashlib.sha256(identity(model).encode()).hexdigest()[:12]
    target = cache / "models" / f"{re.sub(r'[^A-Za-z0-9.-]', '_', path.name)}-{digest}"
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            _convert(path if path.exists() else _download(model), target, notify)
    return target


def _is_missing_file(model: str) -> bool:
    return model.count("/") == 1 and model.endswith(".gguf")


def _download(model: str) -> Path:
    from tabwright.llm.quantize import check_config

    publisher, name, *file = model.split("/", 2)
    repository = f"{publisher}/{name}"
    wanted = file[0] if file else "config.json"
    first = downloaded(repository, [wanted]) / wanted
    if not first.is_file():
        raise UsageError(f"Model {repository} has no {first.name} on Hugging Face.")
    if file:
        return first
    check_config(json.loads(first.read_text(encoding="utf-8")), model)
    return downloaded(repository, ["config.json", "tokenizer*.json", "chat_template.jinja", "model*.safetensors"])


def _convert(source: Path, target: Path, notify: Notify) -> None:
    from tabwright.llm.quantize import write_gguf

    notify("Preparing the model for this machine; this happens once")
    work = target.with_name(f"{target.name}.partial")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    gguf_file = work / "model.gguf"
    try:
        if source.is_file():
            _link(source, gguf_file)
        elif (source / "config.json").exists() and any(source.glob("*.safetensors")):
            write_gguf(source, gguf_file)
        else:
            raise UsageError(f"Model folder {source} holds neither safetensors weights nor an OpenVINO model.")
        result = subprocess.run([*WORKER, str(gguf_file)], capture_output=True, text=True, errors="replace")
        if result.returncode or not (work / _READY).exists():
            raise UsageError(f"Model {source} cannot be run by the embedded runtime: {last_line(result.stderr)}")
        gguf_file.unlink()
        work.rename(target)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _link(source: Path, link: Path) -> None:
    """The runtime writes beside the file that it reads, and the user's folder is not ours to write in."""
    try:
        link.symlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, link)


def last_line(log: str) -> str:
    return (log.strip().splitlines() or ["it ended without a message, perhaps for lack of memory"])[-1]
