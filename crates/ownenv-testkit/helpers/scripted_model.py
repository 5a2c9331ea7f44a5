"""Runs a coding agent against a model that plays a script: `scripted_model.py CALLS COMMAND...`.

CALLS is a JSON list of tool calls, each a name and an input. What the tools answered is printed as a JSON list. It
refuses to start unless loopback is the only network there is.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CALLS = json.loads(sys.argv[1])
answers = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        parts = [part for message in request["messages"] for part in message["content"] if isinstance(part, dict)]
        results = [part["content"] for part in parts if part["type"] == "tool_result"]
        answers[:] = max(answers, results, key=len)
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn"
        if request.get("tools") and len(results) < len(CALLS):
            name, arguments = CALLS[len(results)]
            block = {"type": "tool_use", "id": f"call_{len(results)}", "name": name, "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"m{len(results)}", "type": "message", "role": "assistant", "content": [], "usage": usage}
        events = {
            "message_start": {"message": {**message, "model": request["model"]}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
            "message_stop": {},
        }
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for name, fields in events.items():
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode())

    def log_message(self, *_):
        pass


if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("a real agent runs only in a network namespace with loopback alone")
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # Brings the interface up.
server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
variables = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
variables |= {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}", "ANTHROPIC_API_KEY": "none"}
status = subprocess.run(sys.argv[2:], env=variables, stdout=sys.stderr, timeout=120, check=False).returncode
print(json.dumps(answers))
sys.exit(status)
