"""Requests from the target, to the origins of the `net` grant.

In check mode, a method other than GET, HEAD and OPTIONS ends the call as skipped, unless the
`probe_request` grant covers the request.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import _wexec_host.imports.files as host_files
import _wexec_host.imports.http as host

from ._error import Error
from ._host import AnyPath, Data, call, milliseconds, to_bytes, typed, unsigned

Redirects = host.Redirects


@dataclass
class Response:
    """The server's answer, whatever its status."""

    status: int
    url: str
    """After any redirects."""
    headers: list[tuple[str, str]]
    """Names are in lower case."""
    body: bytes

    def header(self, name: str) -> str | None:
        """The first header with this name."""
        return next((value for known, value in self.headers if known == name.lower()), None)

    @property
    def text(self) -> str:
        """The body, with U+FFFD for bytes that are not UTF-8."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body, which must be JSON."""
        try:
            return json.loads(self.body)
        except ValueError as error:
            raise Error(f"the answer (status {self.status}) is not JSON: {error}") from None


@dataclass(repr=False)
class Request:
    """A request: `Request("POST", url, json={"name": "a"}).send()`. Times are in seconds."""

    method: str
    url: str
    _: KW_ONLY
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Data | None = None
    json: object = None
    """Sent as the body, with its content type."""
    body_from: AnyPath | None = None
    """A readable file of the target to send. Its bytes do not enter the module."""
    verify: bool = True
    """Check the server's certificate and name."""
    authorities: Data | None = None
    """PEM certificates to trust in place of the target's trust store."""
    identity: Data | None = None
    """PEM: the client's certificates and its key."""
    redirects: Redirects = Redirects.SAFE
    use_proxy: bool = True
    timeout: float = 30
    """The longest wait for the connection, and for each byte."""
    total_timeout: float | None = None

    def send(self) -> Response:
        """Makes the request, and reads the whole answer."""
        return _response(call(host.send, self._for_host()))

    def download(self, path: AnyPath) -> Response:
        """Makes the request, and adds the answer's body to a file in `files.scratch`."""
        return _response(call(host.download, self._for_host(), os.fsencode(path)))

    def _for_host(self) -> host.Request:
        if sum(body is not None for body in (self.body, self.json, self.body_from)) > 1:
            raise ValueError("give only one of body, json and body_from")
        headers = {name.lower(): typed(value, str, name) for name, value in self.headers.items()}
        body: host_files.Content = host_files.Content_Bytes(to_bytes(self.body or b""))
        if self.json is not None:
            headers.setdefault("content-type", "application/json")
            body = host_files.Content_Bytes(json.dumps(self.json, allow_nan=False).encode())
        elif self.body_from is not None:
            body = host_files.Content_File(os.fsencode(self.body_from))
        pems = (pem if pem is None else to_bytes(pem) for pem in (self.authorities, self.identity))
        wait = milliseconds(self.timeout)
        total = None if self.total_timeout is None else milliseconds(self.total_timeout)
        return host.Request(
            typed(self.method, str, "method"),
            typed(self.url, str, "url"),
            list(headers.items()),
            body,
            host.Tls(typed(self.verify, bool, "verify"), *pems),
            typed(self.redirects, Redirects, "redirects"),
            host.Timeouts(wait, wait, total),
            bool(self.use_proxy),
        )


def _response(answer: host.Response) -> Response:
    return Response(answer.status, answer.url, answer.headers, answer.body)


def reach(hostname: str, port: int, *, timeout: float = 30, most: int = 0) -> bytes:
    """Connects by TCP, and returns up to `most` bytes that the peer sends within `timeout`."""
    address = (typed(hostname, str, "hostname"), unsigned(port, 16, "port"))
    return call(host.reach, *address, milliseconds(timeout), unsigned(most, 32, "most"))
