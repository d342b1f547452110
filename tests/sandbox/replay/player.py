"""Sends one recorded scenario to the sandbox, and notes how each exchange turned out.

Operations are held, and end when the recording shows them ended: at their last poll, or at the
next request. `Scenario.early` names the requests that came while they were still running.
"""

import json
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from azkube.sandbox.arm.access import MANAGED
from tests.sandbox.replay.compare import Comparison
from tests.sandbox.replay.seeding import deployed_resources, existing_group, image_versions, usable
from tests.support.shared import shared

NOT_SIMULATED = {
    "/deployments/": "template deployments",
    "/runcommand": "running commands",
    "/proximityplacementgroups": "proximity placement groups",
    "/osupgradehistory": "automatic image upgrades",
    "/storageaccounts/": "storage accounts",
    "/snapshots/": "making images",
    "microsoft.compute/images/": "making images",
    "microsoft.compute/galleries/": "making images",
    "/generalize": "making images",
    "/exporttemplate": "template deployments",
    "/microsoft.managedidentity/operations": "the list of a provider's permissions",
    "/trustedaccessrolebindings": "trusted access to a managed cluster",
    "/listassociatedresources": "a preview API",
}
_POLL = re.compile(r"/(\w*operation(s|results|statuses))/[^/]+$", re.I)
_RUNNING = ("Creating", "Updating", "Deleting", "Scaling", "Upgrading")
_ENDED = ("Succeeded", "Failed", "Canceled")


@dataclass
class Outcome:
    matched: int = 0
    skipped: dict = field(default_factory=dict)  # Line: the reason.
    differing: dict = field(default_factory=dict)  # Line: its known differences.
    mismatches: dict = field(default_factory=dict)  # Line: what differs.


def recording(name):
    lines = shared("azure", "recordings", f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


class Player:
    def __init__(self, azure, name, scenario):
        self.azure, self.scenario = azure, scenario
        self.exchanges = recording(name)
        self.generated = {}  # What Azure made up: what the sandbox made up in its place.
        self.polls = {}  # A recorded polling URL: the sandbox's.
        self.outcome = Outcome()

    async def play(self):
        self.azure.configure({"hold": True, "images": image_versions(self.exchanges)})
        self.azure.configure(self.scenario.settings)
        if group := existing_group(self.exchanges):
            await self._seed(*group)
        for line in self.scenario.existing:
            await self._seed(self.exchanges[line - 1]["url"], self.exchanges[line - 1]["request"])
        lines = list(range(1, len(self.exchanges) + 1))
        for one, other in self.scenario.order:
            lines[one - 1], lines[other - 1] = other, one
        for line in lines:
            exchange = self.exchanges[line - 1]
            if line == self.scenario.replicated:
                self._replicate_principals()
            for url, body in deployed_resources(exchange):
                if not _unsimulated(url) and "[reference(" not in json.dumps(body):
                    await self._deploy(url, body)
            if reason := self.scenario.skip.get(line) or await self._replay(line, exchange):
                self.outcome.skipped[line] = reason
        return self.outcome

    def _replicate_principals(self):
        state = self.azure.cloud.state
        for principal in list(state.table(MANAGED)):
            state.put(MANAGED, principal, {"known": 0})

    async def _deploy(self, url, body):
        """Where Azure overprovisioned a scale set, make them all and keep those that it kept."""
        path, _, query = url.partition("?")
        kept = self.scenario.instances.get(path.rpartition("/")[2])
        if not kept or "/virtualMachineScaleSets/" not in path:
            await self._seed(url, body)
            return
        await self._seed(url, body | {"sku": body["sku"] | {"capacity": max(kept) + 1}})
        self.azure.cloud.operations.finish_all()
        spare = [str(number) for number in range(max(kept)) if number not in kept]
        await self.azure.send("POST", f"{path}/delete?{query}", {"instanceIds": spare})

    async def _seed(self, url, body):
        self.azure.cloud.operations.finish_all()
        response = await self.azure.send("PUT", url, usable(body))
        assert response.status < 300, (url, response.body)

    async def _replay(self, line, exchange):
        """Returns the reason, if the exchange cannot be sent."""
        path = urlsplit(exchange["url"]).path.lower()
        if reason := _unsimulated(path):
            return reason
        if _POLL.search(path):
            return await self._poll(line, exchange)
        if line not in self.scenario.early and not _shows_running(exchange):
            self.azure.cloud.operations.finish_all()
        url, body, headers = self._translated(
            [exchange["url"], usable(exchange["request"]), exchange.get("request_headers")]
        )
        self._check(line, exchange, await self.azure.send(exchange["method"], url, body, headers))
        return None

    async def _poll(self, line, exchange):
        path = _poll_key(exchange["url"])
        if path not in self.polls:
            return "a poll of something that is not replayed"
        operations, url = self.azure.cloud.operations, self.polls[path]
        operation = operations.get(urlsplit(url).path.rpartition("/")[2])
        body = exchange["response"] or {}
        if exchange["status"] != 202 and body.get("status", "Succeeded") in _ENDED:
            if "/virtualmachinescalesets/" in operation.resource.lower():
                operations.finish_all()  # It waits for those of the set's members.
            operations.finish(operation.id)
        elif operation.ended:
            return "a poll that overlapped a later request"
        self._check(line, exchange, await self.azure.send("GET", url))
        return None

    def _check(self, line, exchange, response):
        headers = {name.lower(): value for name, value in response.headers.items()}
        for name in ("azure-asyncoperation", "location"):
            if name in exchange["headers"] and name in headers:
                self.polls[_poll_key(exchange["headers"][name])] = headers[name]
        comparison = Comparison(exchange, self.generated)
        differences = comparison.differences(response.status, headers, response.body)
        known = [each for each in self.scenario.known if not each.lines or line in each.lines]
        unexplained = [d for d in differences if not any(each.explains(d) for each in known)]
        if unexplained:
            self.outcome.mismatches[line] = unexplained
        elif differences:
            self.outcome.differing[line] = {k for k in known if any(map(k.explains, differences))}
        else:
            self.outcome.matched += 1

    def _translated(self, value):
        text = json.dumps(value)
        for recorded, ours in self.generated.items():
            text = text.replace(json.dumps(recorded)[1:-1], json.dumps(ours)[1:-1])
        return json.loads(text)


def _poll_key(url):
    """Compute's two polling URLs differ only in their query."""
    return urlsplit(url).path.lower(), "monitor=true" in url


def _unsimulated(url):
    return next((reason for part, reason in NOT_SIMULATED.items() if part in url.lower()), None)


def _shows_running(exchange):
    body = exchange["response"]
    state = body.get("properties", {}).get("provisioningState") if isinstance(body, dict) else None
    return exchange["method"] == "GET" and state in _RUNNING
