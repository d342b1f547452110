"""What a scenario takes for granted, as plain PUTs: its group, and what its deployments made."""

import json
import re

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

_GROUP = re.compile(r"/subscriptions/[^/]+/resourcegroups/[^/?]+", re.I)
_RESOURCE_ID = re.compile(r"\[(?:concat\()?resourceId\('(.+?)', '(.+?)'\)(?:, (.*)\))?\]")
_MARKETPLACE = (
    r"/Publishers/([^/]+)/ArtifactTypes/VMImage/Offers/([^/]+)/Skus/([^/]+)/Versions/([\d.]+)"
)
_TEMPLATE_ONLY = ("type", "name", "apiVersion", "dependsOn")
_PASSWORD = "Replayed-Passw0rd!"
_SSH_KEY = (
    ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32))
    .public_key()
    .public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    .decode()
)


def existing_group(exchanges):
    """The URL and body of the group that was there before the recording began, if any."""
    for exchange in exchanges:
        found = _GROUP.match(exchange["url"])
        if not found:
            continue
        if exchange["method"] == "PUT" and exchange["url"].partition("?")[0] == found[0]:
            return None
        if exchange["status"] == 404 and "ResourceGroupNotFound" in str(exchange["response"]):
            return None
        url = found[0].lower()
        reads = (each for each in exchanges if each["url"].partition("?")[0].lower() == url)
        seen = next((each["response"] for each in reads if each["response"]), None)
        body = {key: value for key, value in (seen or {}).items() if key in ("location", "tags")}
        location = re.search(r'"location": "(?!global)(\w+)"', json.dumps(exchanges))
        return f"{found[0]}?api-version=2021-04-01", body or {
            "location": location[1] if location else "westus"
        }
    return None


def image_versions(exchanges):
    """The versions that the marketplace had when the recording was made: `latest` moves on."""
    text, found = json.dumps(exchanges), {}
    for reference in map(json.loads, re.findall(r'"imageReference": (\{[^{}]*\})', text)):
        if {"publisher", "exactVersion"} <= reference.keys():
            name = "{publisher}:{offer}:{sku}".format_map(reference)
            found[name] = [reference["exactVersion"]]
    for *name, version in re.findall(_MARKETPLACE, text):
        found[":".join(name)] = [version]
    return found


def deployed_resources(exchange):
    """The URL and body of each resource in a template deployment, in the template's order."""
    if exchange["method"] != "PUT" or "/deployments/" not in exchange["url"]:
        return
    group = _GROUP.match(exchange["url"])[0]
    for resource in exchange["request"]["properties"]["template"]["resources"]:
        namespace, *kinds = resource["type"].split("/")
        steps = zip(kinds, resource["name"].split("/"), strict=True)
        url = "/".join([group, "providers", namespace, *(f"{kind}/{name}" for kind, name in steps)])
        body = {key: value for key, value in resource.items() if key not in _TEMPLATE_ONLY}
        yield f"{url}?api-version={resource['apiVersion']}", _evaluated(body, group)


def _evaluated(value, group):
    if isinstance(value, dict):
        return {key: _evaluated(item, group) for key, item in value.items()}
    if isinstance(value, list):
        return [_evaluated(item, group) for item in value]
    if isinstance(value, str) and (call := _RESOURCE_ID.fullmatch(value)):
        tail = "".join(re.findall(r"'(.*?)'", call[3] or ""))
        return f"{group}/providers/{call[1]}/{call[2]}{tail}"
    return value


def usable(value):
    """A request with a valid password and key for the scrubbed ones, and with managed disks."""
    if isinstance(value, list):
        return [usable(item) for item in value]
    if not isinstance(value, dict):
        return value
    valid = {"adminPassword": _PASSWORD, "keyData": _SSH_KEY}
    kept = {key: item for key, item in value.items() if key != "vhd"}
    return {
        key: valid[key] if item and key in valid else usable(item) for key, item in kept.items()
    }
