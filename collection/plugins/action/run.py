# mypy: allow-subclassing-any
"""`wexec.core.run`: one call of a wexec module, through `wexec serve`."""

import os
import shlex
import signal
import tempfile
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..plugin_utils.errors import Refusal
from ..plugin_utils.files import Files
from ..plugin_utils.result import printable, task_result
from ..plugin_utils.route import route
from ..plugin_utils.secrets import COMMENTARY, Secrets
from ..plugin_utils.serve import serve

APPROVE = "To approve it, run: "


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset(("module", "args", "limits"))
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return self._call((task_vars or {})["inventory_hostname"])
        except Refusal as refusal:
            return {"failed": True, "changed": False, "msg": str(refusal)}

    def _call(self, inventory_name: str) -> dict[str, Any]:
        name = self._task.args.get("module")
        if not (name and isinstance(name, str)):
            raise Refusal("`module` is required; give a name, the path of a .wasm file or oci://…")
        args, limits = self._mapping("args"), self._mapping("limits")
        host = route(self._connection, self._play_context)
        # Where Ansible would start a local module, or ssh.
        folder = os.path.abspath(self._loader.get_basedir() if "local" in host else ".")
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)

        with (
            serve(folder) as session,
            tempfile.TemporaryDirectory(dir=constants.DEFAULT_LOCAL_TMP) as scratch,
        ):
            files = Files(self._find_needle, self._loader, scratch)
            module = files.module(name)
            answer = session.ask({"op": "describe", "module": module})
            if answer["type"] == "module":
                args = files.resolve(answer, args, inventory_name)
                is_private = self._task.no_log or files.has_opened_vault
                call = {
                    "host": host,
                    "module": module,
                    "args": args,
                    "limits": limits,
                    "check": bool(self._task.check_mode),
                    "diff": bool(self._task.diff) and not is_private,
                    "environment": {str(key): str(value) for key, value in environment.items()},
                    "timeout": self._take_over_timeout(),
                    "events": True,
                    "unmasked": True,
                }
                answer = session.ask(call)
        _refuse_unapproved(answer, folder)
        return self._result(answer, args)

    def _mapping(self, option: str) -> dict[str, Any]:
        value = self._task.args.get(option)
        if not isinstance(value, dict | None):
            raise Refusal(f"`{option}` must be a mapping, such as {{name: value}}")
        return value or {}

    def _take_over_timeout(self) -> int | None:
        """Cancels Ansible's alarm, which would only stop the waiting, and returns its seconds."""
        if not self._task.timeout:
            return None
        signal.alarm(0)
        return int(self._task.timeout)

    def _result(self, answer: dict[str, Any], args: dict[str, Any]) -> dict[str, Any]:
        reported = answer.get("result", {})
        secrets = Secrets(answer)
        masked = secrets.mask(reported)
        if self._task.no_log:
            # Ansible shows warnings even so.
            return task_result(answer, reported | {k: masked[k] for k in COMMENTARY if k in masked})
        result = task_result(answer, masked)
        # Ansible shows and registers the same value, and a mask is of no use to a later task.
        if self._task.register and answer["type"] == "result":
            keys = printable(", ".join(secrets.made_by_module(reported, args)))
            if keys:
                result["failed"] = True
                result["msg"] = (
                    f"the module ran, and returned a secret in: {keys}; "
                    "to register it, give the task `no_log: true`"
                )
        return result


def _refuse_unapproved(answer: dict[str, Any], folder: str) -> None:
    """Puts wexec's words on one line, with the folder whose wexec.lock counts."""
    if answer.get("kind") == "denied" and "result" not in answer:
        needs, found, command = answer["message"].rpartition(f"\n{APPROVE}")
        if found:
            head, *grants = needs.split("\n  - ")
            line = f"{head} {'; '.join(grants)}. {APPROVE}cd {shlex.quote(folder)} && {command}"
            raise Refusal(printable(line))
