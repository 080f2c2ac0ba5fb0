"""One plain message for whatever a plugin has raised."""

import traceback

from ansible._internal._templating._errors import AnsibleTemplatePluginError
from ansible.errors import AnsibleError

from . import guard


def describe(error: BaseException) -> str:
    """Returns the messages of the error and its causes, with the plugin's innermost line."""
    messages: list[str] = []
    place = ""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, SyntaxError):
            message, place = f"SyntaxError: {cause.msg}", f"{cause.filename}:{cause.lineno}"
        elif isinstance(cause, AnsibleError):
            message = cause._message
        else:
            message = f"{type(cause).__name__}: {cause}".removesuffix(": ")
        # These only say that the plugin has failed, which wexec says itself.
        is_wrapper = isinstance(cause, AnsibleTemplatePluginError) and cause.__cause__
        if not is_wrapper and not any(str(cause) in known for known in messages):
            messages.append(message.rstrip("."))
        if not isinstance(cause, SyntaxError):
            for frame, line in traceback.walk_tb(cause.__traceback__):
                path = frame.f_code.co_filename
                is_of_core = path.startswith(guard.CORE + "plugins/") and "__init__" not in path
                if path in guard.approved or (is_of_core and not guard.approved):
                    place = f"{path}:{line}"
        cause = cause.__cause__
    return ": ".join(messages) + (place and f"\n  in {place}")
