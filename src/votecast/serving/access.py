"""Who may use `votecast serve`, and whose key pays."""

import hmac
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from votecast.base.errors import VotecastError
from votecast.serving.endpoints import Endpoint, is_loopback, secret_in

_CREDENTIALS = ("Authorization", "api-key", "OpenAI-Organization", "OpenAI-Project")


class Refusal(Exception):
    """A client's request is turned away before anything is bought."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.error = {"message": message, "type": kind, "param": param, "code": code}


@dataclass(frozen=True)
class Access:
    holds_key: bool
    token: str | None = field(repr=False)

    @classmethod
    def checked(
        cls, host: str, token_variable: str | None, endpoints: Iterable[Endpoint]
    ) -> "Access":
        holds_key = False
        for endpoint in endpoints:
            holds_key |= endpoint.has_login or endpoint.key_variable is not None
            if endpoint.key_variable is not None:
                secret_in(endpoint.key_variable, "--key-variable")
        token = None if token_variable is None else secret_in(token_variable, "--token-variable")
        if holds_key and not token and not is_loopback(host):
            raise VotecastError(
                "Anyone who reaches this --host could spend the key. Put a long secret in an "
                "environment variable, name it with --token-variable, and give it to clients as "
                "their key."
            )
        return cls(holds_key, token)

    def admit(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The client's credentials that are to be passed on. The token never is."""
        if self.token:
            scheme, _, given = headers.get("Authorization", "").partition(" ")
            matches = hmac.compare_digest(given.encode(errors="replace"), self.token.encode())
            if not matches or scheme.lower() != "bearer":
                raise Refusal(401, "invalid_api_key", "Give this proxy's token as the API key.")
            return {}
        # A browser names the page's origin in a POST. A page that has pointed its own name at
        # this machine also gives that name as the host.
        if "Origin" in headers or (self.holds_key and not is_loopback(_host(headers))):
            raise Refusal(
                403,
                "forbidden_origin",
                "Requests from web pages, or through another host name, need the proxy to be "
                "started with --token-variable.",
            )
        return {name: headers[name] for name in _CREDENTIALS if name in headers}


def _host(headers: Mapping[str, str]) -> str:
    host = headers.get("Host", "")
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
