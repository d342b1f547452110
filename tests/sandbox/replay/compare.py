"""Compares a reply of the sandbox with the recorded one, field by field and in both directions."""

import re
from urllib.parse import parse_qs, urlsplit

from tests.sandbox.replay import allowances

_ABSENT = "<absent>"
_GUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_FLEXIBLE = re.compile(r"_[0-9a-f]{8}$")  # The end of a Flexible scale set's machine.
_HEADERS = ("azure-asyncoperation", "location")


class Comparison:
    def __init__(self, exchange, generated):
        self.exchange, self.generated = exchange, generated
        url = urlsplit(exchange["url"])
        self.path = url.path.lower()
        self.api_version = parse_qs(url.query)["api-version"][0]
        self.found = []

    def differences(self, status, headers, body):
        self._equal("status", self.exchange["status"], status)
        for name in _HEADERS:
            self._equal(f"header {name}", name in self.exchange["headers"], name in headers)
        recorded = self.exchange["response"] or None
        if (status >= 400) == (self.exchange["status"] >= 400):
            self._value("", recorded, body or None)
        elif status >= 400:
            self.found.append(f"refused with {body}")
        return self.found

    def _equal(self, path, recorded, ours):
        if recorded != ours:
            self.found.append(f"{path}: Azure {recorded!r:.300}, sandbox {ours!r:.300}")

    def _value(self, path, recorded, ours):
        if isinstance(recorded, dict) and isinstance(ours, dict):
            for key in {**recorded, **ours}:
                self._field(f"{path}.{key}", recorded.get(key), ours.get(key))
        elif isinstance(recorded, list) and isinstance(ours, list):
            self._list(path, recorded, ours)
        elif self._is_generated(path, recorded) and type(recorded) is type(ours):
            if isinstance(recorded, str) and len(recorded) > 20 and recorded.strip("0-"):
                self.generated[recorded] = ours
        elif isinstance(recorded, str) and isinstance(ours, str):
            recorded = self.generated.get(recorded, recorded)
            if path.endswith(".computerName") and self._is_flexible():
                recorded, ours = (re.sub(r"[0-9A-Z]{6}$", "RANDOM", n) for n in (recorded, ours))
            self._equal(path, _normal(path, recorded), _normal(path, ours))
        else:
            self._equal(path, recorded, ours)

    def _is_flexible(self):
        return "'virtualMachineScaleSet': {" in str(self.exchange["response"])

    def _is_generated(self, path, recorded):
        if path.endswith(".name"):  # Of an operation, or of a disk that the request did not name.
            polled = path == ".name" and "operations/" in self.path
            return polled or bool(re.search(r"(disk|os_)_?1_[0-9a-f]{32}$", str(recorded), re.I))
        if path.endswith("typeHandlerVersion"):  # The agent reports the build that it fetched.
            return ".instanceView." in path
        return allowances.is_generated(path)

    def _field(self, path, recorded, ours):
        if path.endswith(".tags") and recorded:
            own = {
                key: value for key, value in recorded.items() if key not in allowances.POLICY_TAGS
            }
            recorded = own or (None if ours is None else {})
        if recorded is not None and ours is not None:
            self._value(path, recorded, ours)
        elif recorded is not None and not allowances.is_left_out(path):
            self._equal(path, recorded, _ABSENT)
        elif ours is not None and not allowances.is_newer(path, self.api_version, self.path):
            self._equal(path, _ABSENT, ours)

    def _list(self, path, recorded, ours):
        if path.endswith(("ones", ".Name")):  # Zones come in no order.
            self._equal(path, sorted(recorded), sorted(ours))
        elif path.endswith(".capabilities"):
            self._value(path, *({c["name"]: c["value"] for c in each} for each in (recorded, ours)))
        elif path == ".values":  # Kubernetes versions, and their upgrades, come in no order.
            self._value(path, *({v["version"]: v for v in each} for each in (recorded, ours)))
        elif ".patchVersions." in path:
            self._equal(path, sorted(recorded), sorted(ours))
        elif path == ".value":
            self._pair_flexible(recorded, ours)
            self._members(*(self._by_name(each) for each in (recorded, ours)))
        elif len(recorded) == len(ours):
            for one, other in zip(recorded, ours, strict=True):
                self._value(f"{path}[]", one, other)
        else:
            self._equal(path, recorded, ours)

    def _pair_flexible(self, recorded, ours):
        names = ([n for n in map(_name, each) if _FLEXIBLE.search(n)] for each in (recorded, ours))
        for one, other in zip(*names, strict=False):
            self.generated.setdefault(one, other)

    def _by_name(self, items):
        """The interfaces of a scale set all have one name, so they go by their instance too."""
        return {
            self.generated.get(_name(item), _name(item))
            + "".join(re.findall(r"(/\d+)/networkInterfaces/", item.get("id", ""))): item
            for item in items
        }

    def _members(self, recorded, ours):
        if self.path.endswith("/usages"):
            # Azure lists quotas for products that the sandbox does not have.
            names = recorded.keys() & ours.keys()
            self._equal("usages in common", True, len(names) >= 7)
        elif self.path.endswith(("/skus", "/vmsizes")):
            # The recorded lists are cut down to common sizes.
            names = recorded.keys()
        else:
            names = recorded.keys() | ours.keys()
        for name in sorted(names):
            if name in recorded and name in ours:
                self._value(f".value[{name}]", recorded[name], ours[name])
            else:
                self._equal(f".value has {name}", name in recorded, name in ours)


def _name(item):
    name = item["name"]
    return name["value"] if isinstance(name, dict) else name.lower()


def _normal(path, text):
    """Azure itself varies the case of ids and locations; messages hold made-up ids and times."""
    if path.endswith(".message"):
        return re.sub(r"\d+ seconds", "N seconds", _GUID.sub("GUID", text.lower()))
    if path.endswith(".effectiveOutboundIPs[].id"):
        return _GUID.sub("GUID", text.lower())
    if ".azmk8s." in text:
        return re.sub(r"-\w{8}\.", "-HASH.", text).rpartition(".")[0]
    if path.endswith(".fqdn"):
        return re.sub(r"\.\w{16}\.", ".HASH.", text).removesuffix(".com").removesuffix(".test")
    if text.startswith("/") or path.endswith(".location"):
        text = re.sub(r"/disks/[^/]*(disk|os_)_?1_[0-9a-f]{32}$", "/DISK", text.lower())
        return re.sub(r"(_|nic-)[0-9a-f]{8}(?=/|$)", r"\1HEX", text)
    return text
