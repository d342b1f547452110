"""A cloud held in a dict, with one cluster's network, for guests to boot in."""

import asyncio
import base64
import gzip
import json

import aiohttp
import yaml

from azkube.sandbox.guest.guests import Guests
from tests.sandbox.guest import user_data
from tests.sandbox.guest.user_data import GROUP, HOST, TOKEN

NETWORK = f"{GROUP}/providers/Microsoft.Network"
BALANCER = f"{NETWORK}/loadBalancers/api"
IDENTITY = f"{GROUP}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/provider"
POOL = {"id": f"{BALANCER}/backendAddressPools/pool"}
NAT_ADDRESS = "203.0.113.2"
SECRETS = "/api/v1/namespaces/kube-system/secrets"
IMAGES = "/CommunityGalleries/g/Images/capi-ubun2-2404/Versions"


class DictCloud:
    def __init__(self):
        self.resources, self.saved = {}, {}
        self.readers = {"provider-principal", "app-principal"}

    def put(self, resource_id, top=None, **properties):
        name = resource_id.rpartition("/")[2]
        body = {"id": resource_id, "name": name, "location": "westeurope", **(top or {})}
        self.resources[resource_id.lower()] = {**body, "properties": properties}
        return {"id": resource_id}

    def properties(self, resource_id):
        return self.get(resource_id)["properties"]

    def get(self, resource_id):
        return self.resources.get(resource_id.lower())

    def list(self, resource_type):
        wanted = resource_type.lower().split("/")
        paths = {key: key.split("/") for key in self.resources}
        return [self.resources[key] for key, p in paths.items() if p[6:7] + p[7::2] == wanted]

    def sign_in(self, tenant_id, client_id, secret):
        return "app-principal" if (tenant_id, client_id, secret) == ("t", "app", "s3cret") else None

    def may(self, principal_id, action, scope):
        return principal_id in self.readers and scope.lower() == GROUP.lower()

    def scaled(self, seconds):
        return seconds / 10_000

    def save(self, key, value):
        self.saved.pop(key, None)
        if value is not None:
            self.saved[key] = json.dumps(value)

    def load(self):
        return [(key, json.loads(text)) for key, text in self.saved.items()]


def rule(name, priority, access, direction="Inbound", source="*", port="6443"):
    terms = {"priority": priority, "access": access, "direction": direction, "protocol": "Tcp"}
    terms |= {"sourceAddressPrefix": source, "sourcePortRange": "*"}
    terms |= {"destinationAddressPrefix": "*", "destinationPortRange": port}
    return {"name": name, "properties": terms}


def child(kind, name, **properties):
    return {"id": f"{BALANCER}/{kind}/{name}", "name": name, "properties": properties}


def subnet(role):
    return f"{NETWORK}/virtualNetworks/vnet/subnets/{role}"


def vm_id(name):
    return f"{GROUP}/providers/Microsoft.Compute/virtualMachines/{name}"


def build_network(cloud):
    dns = {"domainNameLabel": "demo", "fqdn": HOST}
    public = cloud.put(f"{NETWORK}/publicIPAddresses/api", ipAddress="203.0.113.1", dnsSettings=dns)
    outbound = cloud.put(f"{NETWORK}/publicIPAddresses/nat", ipAddress=NAT_ADDRESS)
    gateway = cloud.put(f"{NETWORK}/natGateways/nat", publicIpAddresses=[outbound])
    for role, rules, extra in (
        ("cp", [rule("allow_apiserver", 2201, "Allow")], {}),
        ("node", [], {"natGateway": gateway}),
    ):
        group = cloud.put(f"{NETWORK}/networkSecurityGroups/{role}", securityRules=rules)
        cloud.put(subnet(role), networkSecurityGroup=group, defaultOutboundAccess=False, **extra)
    frontend = child("frontendIPConfigurations", "front", publicIPAddress=public)
    probe = child("probes", "HTTPSProbe", protocol="Https", port=6443, requestPath="/readyz")
    https = {"frontendIPConfiguration": {"id": frontend["id"]}, "probe": {"id": probe["id"]}}
    https |= {"protocol": "Tcp", "frontendPort": 6443, "backendPort": 6443}
    https |= {"backendAddressPool": POOL, "disableOutboundSnat": True}
    snat = {"backendAddressPool": POOL, "frontendIPConfigurations": [{"id": frontend["id"]}]}
    cloud.put(
        BALANCER,
        frontendIPConfigurations=[frontend],
        probes=[probe],
        loadBalancingRules=[child("loadBalancingRules", "LBRuleHTTPS", **https)],
        outboundRules=[child("outboundRules", "out", **snat)],
    )
    cloud.put(IDENTITY, clientId="provider-client", principalId="provider-principal")


class World:
    def __init__(self, directory, files=None):
        self.cloud = DictCloud()
        self.files = files
        self.directory = directory
        self.port = 0
        self.tls = user_data.client_context("ca", directory, "system:masters")
        build_network(self.cloud)

    async def start(self):
        self.guests = Guests(self.cloud, self.files)
        self.port = await self.guests.start(self.port)
        self.proxy = f"http://127.0.0.1:{self.port}"
        self.http = aiohttp.ClientSession(proxy=self.proxy)

    async def stop(self):
        await self.http.close()
        await self.guests.close()

    def create_vm(self, name, text, version="1.33.4", identity=None):
        role = "cp" if name.startswith("cp") else "node"
        address = {"privateIPAddress": f"10.{int(role == 'node')}.0.{4 + int(name[-1])}"}
        address |= {"subnet": {"id": subnet(role)}}
        address["loadBalancerBackendAddressPools"] = [POOL] if role == "cp" else []
        nic = self.cloud.put(
            f"{NETWORK}/networkInterfaces/{name}", ipConfigurations=[{"properties": address}]
        )
        identity = {"userAssignedIdentities": {IDENTITY: {}}} if identity is None else identity
        self.cloud.put(
            vm_id(name),
            {"zones": ["2"] if role == "cp" else [], "identity": identity},
            osProfile={"computerName": name},
            hardwareProfile={"vmSize": "Standard_B2s"},
            storageProfile={"imageReference": {"communityGalleryImageId": f"{IMAGES}/{version}"}},
            networkProfile={"networkInterfaces": [nic]},
        )
        self.guests.boot(self.cloud.get(vm_id(name)), base64.b64encode(text.encode()).decode())

    async def boot(self, name, text, **options):
        self.create_vm(name, text, **options)
        return await self.guests.bootstrapped(vm_id(name))

    def log(self, name):
        return self.guests.boot_log(vm_id(name))

    async def call(self, method, path, body=None, host=HOST, **options):
        options.setdefault("ssl", self.tls)
        url = f"https://{host}:6443{path}"
        async with self.http.request(method, url, json=body, **options) as response:
            return response.status, await response.json()

    async def get(self, path):
        status, body = await self.call("GET", path)
        assert status == 200, body
        return body

    async def post(self, path, body):
        status, body = await self.call("POST", path, body)
        assert status == 201, body
        return body

    async def nodes(self):
        items = (await self.get("/api/v1/nodes"))["items"]
        return {node["metadata"]["name"]: node for node in items}

    async def until(self, read, wanted):
        for _ in range(2000):
            if (seen := await read()) == wanted:
                break
            await asyncio.sleep(0.01)
        assert seen == wanted

    async def readiness(self):
        return {
            name: next(c["status"] for c in node["status"]["conditions"] if c["type"] == "Ready")
            for name, node in (await self.nodes()).items()
        }

    async def add_token(self, token=TOKEN, **changes):
        await self.call("DELETE", f"{SECRETS}/bootstrap-token-{token[:6]}")
        data = {
            "token-id": token[:6],
            "token-secret": token[7:],
            "expiration": "2999-01-01T00:00:00Z",
            "usage-bootstrap-signing": "true",
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        } | {key.replace("_", "-"): value for key, value in changes.items()}
        metadata = {"name": f"bootstrap-token-{token[:6]}"}
        kind = "bootstrap.kubernetes.io/token"
        await self.post(SECRETS, {"metadata": metadata, "type": kind, "stringData": data})

    async def install(self, chart, status="deployed"):
        record = gzip.compress(json.dumps({"chart": {"metadata": {"name": chart}}}).encode())
        secret = {
            "metadata": {"generateName": "sh.helm.release.v1-", "labels": {"status": status}},
            "type": "helm.sh/release.v1",
            "stringData": {"release": base64.b64encode(record).decode()},
        }
        await self.post(SECRETS, secret)

    def kubeconfig(self):
        path = self.directory / "kubeconfig"
        path.write_text(yaml.safe_dump(user_data.kubeconfig(self.proxy)))
        return path

    async def run(self, program, *arguments, stdin=""):
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            env={"KUBECONFIG": str(self.kubeconfig()), "HOME": str(self.directory)},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate(stdin.encode())
        return process.returncode, output.decode()
