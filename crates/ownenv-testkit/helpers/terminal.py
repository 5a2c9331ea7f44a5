"""Runs a command on a terminal of its own: `terminal.py [WAIT_FOR TYPE]... -- COMMAND...`."""

import os
import pty
import signal
import sys


def main() -> int:
    split = sys.argv.index("--")
    script, command = [word.encode() for word in sys.argv[1:split]], sys.argv[split + 1 :]
    child, terminal = pty.fork()
    if child == 0:
        # A test run that was started in the background hands an ignored SIGINT down.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execvp(command[0], command)
    signal.alarm(120)
    unread = b""
    while True:
        try:
            chunk = os.read(terminal, 4096)
        except OSError:
            break
        sys.stdout.buffer.write(chunk)
        unread += chunk
        if script and script[0] in unread:
            os.write(terminal, script[1])
            script, unread = script[2:], b""
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code


sys.exit(main())
