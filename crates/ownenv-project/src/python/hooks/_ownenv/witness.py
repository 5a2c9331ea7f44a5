"""The runtime witness for Python: an audit hook that names each file the process reads, loads or starts."""

import os
import sys

from . import RUN, note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def watch() -> None:
    seen: set[Any] = set()
    # Bound now, since tests replace these.
    fsdecode, getcwd, join, exists = os.fsdecode, os.getcwd, os.path.join, os.path.exists

    def tell(kind: bytes, path: "Any") -> None:
        path = fsdecode(path)
        if not path.startswith("/"):
            path = join(getcwd(), path)
        if (kind, path) in seen or path.startswith(RUN) or not exists(path):
            return
        if len(seen) > 100000:
            seen.clear()
        seen.add((kind, path))
        note(kind, path)

    def hook(event: str, args: "Any") -> None:
        try:
            if event == "open":
                if not isinstance(args[0], int) and args[2] & os.O_ACCMODE != os.O_WRONLY:
                    tell(b"r", args[0])
            elif event == "import" and args[1]:  # An extension module.
                tell(b"r", args[1])
            elif event in ("ctypes.dlopen", "sqlite3.connect") and args[0]:
                tell(b"r", args[0])
            elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn") and "/" in fsdecode(args[0]):
                tell(b"p", args[0])
        except (OSError, TypeError, ValueError):  # What is no path fails in the call itself.
            pass

    script = getattr(sys, "argv", [""])[0]
    if script and exists(script):
        tell(b"s", script)
    tell(b"x", sys.executable)
    sys.addaudithook(hook)
