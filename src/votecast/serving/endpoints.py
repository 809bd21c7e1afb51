"""Where each model is asked, and with which key."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from votecast.base.errors import VotecastError
from votecast.base.text import quoted

USUAL_KEY_VARIABLE = "OPENAI_API_KEY"
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Endpoint:
    base_url: str = field(repr=False)
    model: str | None = None  # its name on that server
    key_variable: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def url(self, path: str) -> str:
        address = urlsplit(self.base_url)
        return address._replace(path=f"{address.path.rstrip('/')}/{path}").geturl()

    @property
    def server(self) -> tuple[str, str]:
        return urlsplit(self.base_url)[:2]

    @property
    def has_login(self) -> bool:
        """Whether the address holds a name and a password, which then stand in for a key."""
        return "@" in self.server[1]

    @property
    def key(self) -> str:
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def credentials(self, passed: Mapping[str, str]) -> Mapping[str, str]:
        """Its own, or else those that a client has passed."""
        return self.headers or ({} if self.has_login else passed)

    @cached_property
    def proxy(self) -> str | None:
        """The network's own proxy, from HTTPS_PROXY and its like."""
        address = urlsplit(self.base_url)
        if is_loopback(address.hostname or "") or proxy_bypass(address.hostname or ""):
            return None
        proxies = getproxies()
        return proxies.get(address.scheme) or proxies.get("all")


def endpoints_for(
    models: Sequence[str],
    base_url: str,
    key_variable: str | None,
    model: str | None,
    others: Sequence[str],
) -> dict[str | None, Endpoint]:
    """The endpoint of each of a plan's `models`, and under None the one at `base_url`.

    `others` are values of --endpoint. A key goes to no other server than the one it was given for.
    """
    if model is not None and len(models) > 1:
        raise VotecastError("This plan names its own models. Leave out --model; see --endpoint.")
    main = _endpoint("--base-url", base_url, model, key_variable)
    found: dict[str | None, Endpoint] = {None: main}
    found |= {name: replace(main, model=model or name) for name in models}
    for text in others:
        name, _, rest = text.partition("=")
        url, *parts = (part.strip() for part in rest.split(","))
        given = dict(part.partition("=")[::2] for part in parts)
        if not url or given.keys() - {"model", "key-variable"} or not all(given.values()):
            raise VotecastError(
                "--endpoint must be NAME=URL, perhaps with ,model=NAME and ,key-variable=NAME."
            )
        if name not in models:
            known = f"has {', '.join(map(quoted, models))}" if models else "is no plan"
            raise VotecastError(f"--endpoint names the model {quoted(name)}, but the rule {known}.")
        own = _endpoint("--endpoint", url, given.get("model", name), given.get("key-variable"))
        shares_key = own.key_variable is None and own.server == main.server
        found[name] = replace(main, base_url=url, model=own.model) if shares_key else own
    return found


def _endpoint(option: str, url: str, model: str | None, variable: str | None) -> Endpoint:
    try:
        address = urlsplit(url)
        sound = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        sound = False
    if not sound or not url.isprintable():
        raise VotecastError(f"{option} must be an address such as http://127.0.0.1:8000/v1.")
    endpoint = Endpoint(url, model, variable)
    if variable is None or endpoint.has_login:
        return endpoint
    if variable != USUAL_KEY_VARIABLE:
        key = secret_in(variable, "--key-variable")
        return replace(endpoint, headers={"Authorization": f"Bearer {key}"})
    headers = {header: value for header, name in _ACCOUNT.items() if (value := _variable(name))}
    if key := _variable(variable):  # a local server needs none
        headers["Authorization"] = f"Bearer {key}"
    return replace(endpoint, headers=headers)


def secret_in(variable: str, option: str) -> str:
    if not (secret := _variable(variable)):
        # The name is not repeated, in case the key itself was given in its place.
        raise VotecastError(f"{option} must name an environment variable that is set.")
    return secret


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise VotecastError(f"The key in {name} has stray characters. Set it anew.")
    return value


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
