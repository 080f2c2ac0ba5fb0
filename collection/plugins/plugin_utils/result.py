"""From an answer of `wexec serve` to a task's result."""

import re
from typing import Any

# Ansible acts on these, so a target may not set them. Nor any that starts with `_ansible`.
ENGINE_KEYS = (
    "add_group",
    "add_host",
    "ansible_stats",
    "changed_when_result",
    "deprecations",
    "exception",
    "failed",
    "failed_when_result",
    "skipped",
    "unreachable",
)
# These facts would choose the program that runs Ansible's own modules.
INTERPRETER_FACTS = ("discovered_interpreter_", "ansible_discovered_interpreter_")
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def task_result(answer: dict[str, Any], reported: dict[str, Any]) -> dict[str, Any]:
    """Makes a task's result from the module's own, `reported`. No text in it is a template."""
    result = {
        key: value
        for key, value in reported.items()
        if key not in ENGINE_KEYS and not key.startswith("_ansible")
    }
    result["changed"] = answer.get("status") == "changed" or reported.get("changed") is True
    for stream in ("stdout", "stderr"):
        if isinstance(result.get(stream), str):
            result.setdefault(f"{stream}_lines", result[stream].splitlines())
    facts = result.pop("ansible_facts", None)
    if isinstance(facts, dict):
        result["ansible_facts"] = {
            name: fact for name, fact in facts.items() if not name.startswith(INTERPRETER_FACTS)
        }
    # Ansible prints these as they are.
    for key in result.keys() & {"diff", "warnings"}:
        result[key] = printable(result[key])
    if answer["type"] == "error":
        is_lost = answer["kind"] in ("unreachable", "outcome_unknown")
        result["unreachable" if is_lost else "failed"] = True
        result["msg"] = printable(answer["message"])
    elif answer["status"] == "skipped":
        result["skipped"] = True
    return result


def printable(value: Any) -> Any:
    """Returns a copy of a value with its control characters spelled out."""
    if isinstance(value, list):
        return [printable(item) for item in value]
    if isinstance(value, dict):
        return {key: printable(item) for key, item in value.items()}
    if isinstance(value, str):
        return CONTROL.sub(lambda found: ascii(found[0])[1:-1], value)
    return value
