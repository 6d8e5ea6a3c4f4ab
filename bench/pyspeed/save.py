"""The file of --save, in which only a whole report replaces an earlier one."""

import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def _is_stream(path: Path) -> bool:
    """A device, a pipe, or the file behind /dev/stdout must not be replaced."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return path.exists() and not path.is_file()


def try_saving(path: Path) -> None:
    """Raises OSError if the report cannot be written there, and changes nothing."""
    with suppress(FileNotFoundError):
        if not stat.S_ISFIFO(path.stat().st_mode):  # to close a pipe would end its reader
            path.open("a").close()
    if not _is_stream(path):
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


def save(path: Path, text: str) -> None:
    """Writes the report, or raises OSError and leaves an earlier one as it was."""
    if _is_stream(path):
        sys.stdout.flush()
        with path.open("a") as stream:
            stream.write(text)
        return
    target = Path(os.path.realpath(path))
    temporary = Path(f"{target}.{os.getpid()}.tmp")
    try:
        temporary.write_text(text)
        with suppress(OSError):
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
