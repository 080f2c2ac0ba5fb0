"""Print the uptime of each [USER@]HOST on the command line."""

import json
import sys
from subprocess import PIPE, Popen

hosts: list[str] = sys.argv[1:]
with Popen(["wexec", "serve"], stdin=PIPE, stdout=PIPE, encoding="utf-8") as serve:
    assert serve.stdin and serve.stdout
    assert json.loads(serve.stdout.readline())["protocol"] == 1
    for number, host in enumerate(hosts):
        call = {"id": number, "host": host, "module": "command", "args": {"cmd": "uptime"}}
        print(json.dumps(call), file=serve.stdin)
    serve.stdin.close()
    for answer in map(json.loads, serve.stdout):
        text = answer["result"]["stdout"] if answer["type"] == "result" else answer["message"]
        print(hosts[answer["id"]], answer.get("kind", "ok"), repr(text))
