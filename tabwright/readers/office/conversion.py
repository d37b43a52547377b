"""Turn older and OpenDocument files into today's Office formats with LibreOffice, where it is installed."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tabwright.core.errors import DocumentError

TARGETS = {
    "doc": "docx",
    "rtf": "docx",
    "odt": "docx",
    "xls": "xlsx",
    "xlsb": "xlsx",
    "ods": "xlsx",
    "ppt": "pptx",
    "odp": "pptx",
}
SECONDS = 120
PROGRESS_SECONDS = 0.5
_PROGRAMS = (
    "soffice",
    "libreoffice",
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    r"C:\Program Files\LibreOffice\program\soffice.exe",
)
# A document may link to other files and addresses, and may hold macros.
_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop>
<prop oor:name="DisableMacrosExecution"><value>true</value></prop></item>
<item oor:path="/org.openoffice.Office.Writer/Content/Update"><prop oor:name="Link"><value>0</value></prop></item>
<item oor:path="/org.openoffice.Office.Calc/Content/Update"><prop oor:name="Link"><value>1</value></prop></item>
</oor:items>"""


def libreoffice() -> str | None:
    """Return the path of LibreOffice, or None if it is not installed."""
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


def converted(data: bytes, ending: str, progressed: Callable[[], None] = lambda: None) -> bytes:
    """Convert a file to the format that `TARGETS` gives for its ending."""
    target = TARGETS[ending]
    if not (program := libreoffice()):
        raise DocumentError(
            f"reading {ending.upper()} files needs LibreOffice; install it (libreoffice.org), "
            f"or save the file as {target.upper()}"
        )
    with TemporaryDirectory(prefix="tabwright-", ignore_cleanup_errors=True) as name:
        source, profile = Path(name, f"document.{ending}"), Path(name, "profile")
        source.write_bytes(data)
        # With a profile of its own, it does not hand the work to a copy that the user has open.
        (profile / "user").mkdir(parents=True)
        (profile / "user" / "registrymodifications.xcu").write_text(_SETTINGS, "utf-8")
        options = [f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", target, "--outdir", name]
        _run([program, *options, str(source)], progressed)
        if not (result := source.with_suffix(f".{target}")).exists():
            raise DocumentError("LibreOffice cannot open it; it may be damaged or password-protected")
        return result.read_bytes()


def _run(command: list[str], progressed: Callable[[], None]) -> None:
    """Run LibreOffice to its end, and call `progressed` meanwhile. Past the deadline, kill it with its own children."""
    silent, deadline = subprocess.DEVNULL, time.monotonic() + SECONDS
    with subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, start_new_session=True) as child:
        try:
            while child.poll() is None:
                if time.monotonic() > deadline:
                    raise DocumentError(f"LibreOffice took more than {SECONDS} seconds to open it")
                progressed()  # So that this process is not ended first, which would leave LibreOffice running.
                with suppress(subprocess.TimeoutExpired):
                    child.wait(PROGRESS_SECONDS)
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL) if hasattr(os, "killpg") else child.kill()
