"""A person's own kubeconfig, or a pod's service account: where the server is, and who we are.

Unlike a workload cluster's, which a manifest may supply, it may name files and programs.
"""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from azkube.api.errors import UserError
from azkube.kube.route import checked_proxy, environment_proxy
from azkube.kube.wire import Json

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Profile:
    source: str
    """Where it came from, for messages."""
    context: str | None
    namespace: str | None
    server: str
    proxy: str | None = field(repr=False)
    cluster: Json = field(repr=False)
    user: Json = field(repr=False)
    """Both as a kubeconfig has them, with absolute paths."""

    def with_data(self, entry: Json) -> Json:
        """`cluster` or `user` with the certificate files that it names read in."""
        read = {
            f"{key}-data": base64.b64encode(self.read(entry[key])).decode()
            for key in _FILES[:3]
            if key in entry and f"{key}-data" not in entry
        }
        return entry | read

    def read(self, path: str) -> bytes:
        try:
            return Path(path).read_bytes()
        except OSError as error:
            raise unusable(self.source, f"{path} cannot be read: {error.strerror}") from None


def unusable(source: str, cause: str, fix: str = "") -> UserError:
    return UserError(
        f"cannot use {source}",
        cause=cause,
        fix=fix or "mend it so that `kubectl version` reaches the server with it",
        reason="InvalidKubeconfig",
    )


def read_profile(path: Path, context: str | None = None) -> Profile:
    """`path` may be several, joined as in KUBECONFIG: the first to name a thing wins."""
    source = f"the kubeconfig {path}"
    paths = [path] if path.exists() else [Path(p) for p in str(path).split(os.pathsep) if p]
    paths = [each.expanduser() for each in paths]
    try:
        return _profile(source, [each for each in paths if each.exists()] or paths, context)
    except OSError as error:
        raise unusable(source, f"it cannot be read: {error.strerror}", "check the path") from None
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
        # Not chained: a parser's message quotes the text, which holds the key.
        raise unusable(source, "it is not a valid kubeconfig") from None


def pod_profile(folder: Path = SERVICE_ACCOUNT) -> Profile:
    source = "the pod's service account"
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not host or not port or not (folder / "token").exists():
        raise unusable(
            source,
            f"KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT or {folder}/token is missing",
            "outside a pod pass --kubeconfig; in one, leave automountServiceAccountToken on",
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    proxy, own = environment_proxy(server), folder / "namespace"
    return Profile(
        source,
        None,
        own.read_text().strip() if own.exists() else None,
        server,
        proxy and checked_proxy(proxy),
        {"server": server, "certificate-authority": str(folder / "ca.crt")},
        {"tokenFile": str(folder / "token")},
    )


def _profile(source: str, paths: list[Path], name: str | None) -> Profile:
    sections: dict[str, dict[str, Json]] = {"context": {}, "cluster": {}, "user": {}}
    for path in paths:
        config = yaml.safe_load(path.read_text()) or {}
        name = name or config.get("current-context")
        for section, entries in sections.items():
            for item in config.get(f"{section}s") or []:
                entries.setdefault(item["name"], _anchored(item.get(section) or {}, path))

    def named(section: str, wanted: str | None) -> Json:
        if wanted not in sections[section]:
            lack = f"has no {section} {wanted!r}" if wanted else f"names no current {section}"
            known = ", ".join(map(str, sections[section])) or "none"
            fix = "choose a complete context, as with `kubectl config use-context NAME`"
            raise unusable(source, f"it {lack} (its {section}s: {known})", fix)
        return sections[section][wanted]

    context = named("context", name)
    cluster = named("cluster", context.get("cluster"))
    user = named("user", context["user"]) if "user" in context else {}
    if "auth-provider" in user:
        raise unusable(
            source,
            "its user has an auth-provider, which exec plugins have replaced",
            "for AKS run `kubelogin convert-kubeconfig`; otherwise use the provider's exec plugin",
        )
    server = cluster.get("server", "").rstrip("/")
    server = server if "://" in server else f"https://{server}"
    address = urlsplit(server)
    if address.scheme not in ("https", "http") or not address.hostname or "@" in address.netloc:
        raise unusable(source, "its server is not an address of the form https://HOST:PORT")
    _ = address.port  # Raises if it is not a number.
    proxy = cluster.get("proxy-url") or environment_proxy(server)
    proxy = proxy and checked_proxy(proxy)
    return Profile(source, name, context.get("namespace"), server, proxy, cluster, user)


def _anchored(entry: Json, path: Path) -> Json:
    """A relative path starts at the kubeconfig that holds it."""
    folder = path.absolute().parent
    entry = {key: value for key, value in entry.items() if value}
    entry |= {key: str(folder / entry[key]) for key in _FILES if key in entry}
    if "exec" in entry and os.sep in entry["exec"]["command"]:
        entry["exec"] = entry["exec"] | {"command": str(folder / entry["exec"]["command"])}
    return entry
