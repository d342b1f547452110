"""A cluster as CAPZ builds it, by plain ARM calls. Nothing here comes from azkube's own code."""

import base64
import hashlib
import json
import urllib.parse
from datetime import UTC, datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as form
from cryptography.hazmat.primitives.asymmetric import ec, rsa

SUBSCRIPTION = "00000000-0000-0000-0000-000000000001"
GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/Demo-RG"
NETWORK, COMPUTE = (f"{GROUP}/providers/Microsoft.{each}" for each in ("Network", "Compute"))
VNET, BALANCER = f"{NETWORK}/virtualNetworks/demo-vnet", f"{NETWORK}/loadBalancers/demo-public-lb"
SCALE_SET = f"{COMPUTE}/virtualMachineScaleSets/demo-mp-0"
HOST = "demo-6171a3fb"
"""Not what today's formula gives for this group, as in a very old cluster."""
VERSION, SIZE, TOKEN = "v1.33.4", "Standard_D2s_v3", "abcdef.0123456789abcdef"
LEADER, WORKERS = "demo-control-plane-x7k2p", ["demo-md-0-9fz4q-b5n8w", "demo-md-0-9fz4q-t2m6c"]
GALLERY = "/CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019"
IMAGE = {"communityGalleryImageId": f"{GALLERY}/Images/capi-ubun2-2404/Versions/{VERSION[1:]}"}
PREFIX = "sigs.k8s.io_cluster-api-provider-azure"
IN_KUBERNETES = {"kubernetes.io_cluster_demo": "owned"}
NODE = {
    "name": '{{ ds.meta_data["local_hostname"] }}',
    "kubeletExtraArgs": [{"name": "cloud-provider", "value": "external"}],
}


def b64(text):
    return base64.b64encode(text.encode()).decode()


def provider_id(id):
    return "azure://" + id.replace("Demo-RG", "demo-rg")


def tags(name=None, role=None):
    given = {f"{PREFIX}_cluster_demo": "owned", "Name": name, f"{PREFIX}_role": role}
    return {key: value for key, value in given.items() if value}


def private_pem(key):
    style = (form.Encoding.PEM, form.PrivateFormat.TraditionalOpenSSL, form.NoEncryption())
    return key.private_bytes(*style).decode()


def certificate(subject, key, issuer, signer, *, is_authority):
    now = datetime.now(UTC)
    names = map(x509.Name.from_rfc4514_string, (issuer, subject))
    made = x509.CertificateBuilder(
        *names, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=364)
    ).add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
    return made.sign(signer, hashes.SHA256()).public_bytes(form.Encoding.PEM).decode()


class Keys:
    def __init__(self):
        keys = {n: ec.generate_private_key(ec.SECP256R1()) for n in ("ca", "etcd", "proxy", "sa")}
        own, spki = "CN=kubernetes", form.PublicFormat.SubjectPublicKeyInfo
        self.pairs = {
            name: (certificate(own, key, own, key, is_authority=True), private_pem(key))
            for name, key in keys.items()
        }
        public = keys["sa"].public_key().public_bytes(form.Encoding.PEM, spki).decode()
        self.pairs["sa"] = (public, private_pem(keys["sa"]))
        der = keys["ca"].public_key().public_bytes(form.Encoding.DER, spki)
        self.ca_hash = f"sha256:{hashlib.sha256(der).hexdigest()}"
        key, admin = ec.generate_private_key(ec.SECP256R1()), "CN=kubernetes-admin,O=system:masters"
        self.admin = certificate(admin, key, own, keys["ca"], is_authority=False), private_pem(key)
        ssh = rsa.generate_private_key(65537, 2048).public_key()
        self.ssh = ssh.public_bytes(form.Encoding.OpenSSH, form.PublicFormat.OpenSSH).decode()


class Built:
    """The network and the first machine; `join` adds the workers once a token is in the cluster."""

    def __init__(self, arm):
        self.arm, self.keys, self.data = arm, Keys(), {}
        self.host = self._network()
        self.azure_json = json.dumps(
            {
                "cloud": "AzurePublicCloud",
                "tenantId": arm.env["AZURE_TENANT_ID"],
                "subscriptionId": SUBSCRIPTION,
                "aadClientId": arm.env["AZURE_CLIENT_ID"],
                "aadClientSecret": arm.env["AZURE_CLIENT_SECRET"],
                "resourceGroup": "Demo-RG",
                "location": "eastus",
                "vmType": "vmss",
                "vnetName": "demo-vnet",
                "subnetName": "node-subnet",
            },
            indent=4,
        )
        self._machine(LEADER, self._init_data())

    @property
    def discovery(self):
        endpoint, pins = f"{self.host}:6443", [self.keys.ca_hash]
        token = {"token": TOKEN, "apiServerEndpoint": endpoint, "caCertHashes": pins}
        return {"bootstrapToken": token}

    def kubeconfig(self, **extra):
        trust, (crt, key) = self.keys.pairs["ca"][0], self.keys.admin
        server = {"server": f"https://{self.host}:6443", "certificate-authority-data": b64(trust)}
        user = {"client-certificate-data": b64(crt), "client-key-data": b64(key)}
        context = {"cluster": "demo", "user": "demo-admin"}
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "demo", "cluster": server | extra}],
                "users": [{"name": "demo-admin", "user": user}],
                "contexts": [{"name": "demo-admin@demo", "context": context}],
                "current-context": "demo-admin@demo",
            }
        )

    def join(self):
        taint = {"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}
        config = {"discovery": self.discovery, "nodeRegistration": NODE | {"taints": [taint]}}
        data = self._cloud_config("join", "kubeadm-join-config", {"JoinConfiguration": config}, {})
        for name in WORKERS:
            self._machine(name, data)
        self._scale_set(data)
        listed = self.arm.url(SCALE_SET).replace("?", "/virtualMachines?")
        found = self.arm.send("GET", listed)[2]["value"]
        self.instances = [urllib.parse.unquote(each["id"]).split("/")[-1] for each in found]

    def _put(self, id, properties, role=None, named=True, more_tags=None, **rest):
        marks = tags(id.split("/")[-1] if named else None, role) | (more_tags or {})
        body = {"location": "eastus", "tags": marks, "properties": properties, **rest}
        return self.arm.put(id, body)

    def _network(self):
        standard = {"sku": {"name": "Standard"}}
        self.arm.put(GROUP, {"location": "eastus", "tags": tags("Demo-RG", "common")})
        self._put(VNET, {"addressSpace": {"addressPrefixes": ["10.0.0.0/8"]}}, "common")
        anywhere = ("sourceAddressPrefix", "sourcePortRange", "destinationAddressPrefix")
        allow = {"direction": "Inbound", "access": "Allow", "protocol": "Tcp"}
        rules = [
            {
                "name": name,
                "properties": allow
                | dict.fromkeys(anywhere, "*")
                | {"description": text, "priority": rank, "destinationPortRange": port},
            }
            for name, text, rank, port in (
                ("allow_ssh", "Allow SSH", 2200, "22"),
                ("allow_apiserver", "Allow K8s API Server", 2201, "6443"),
            )
        ]
        groups = f"{NETWORK}/networkSecurityGroups"
        self._put(f"{groups}/demo-controlplane-nsg", {"securityRules": rules})
        self._put(f"{groups}/demo-node-nsg", {"securityRules": []})
        table = {"id": self._put(f"{NETWORK}/routeTables/demo-node-routetable", {})["id"]}
        static = {"publicIPAllocationMethod": "Static", "publicIPAddressVersion": "IPv4"}
        api, out = (
            self._put(
                f"{NETWORK}/publicIPAddresses/pip-demo-{name}",
                static | extra,
                zones=["1", "2", "3"],
                **standard,
            )
            for name, extra in (
                ("apiserver", {"dnsSettings": {"domainNameLabel": HOST}}),
                ("node-natgw-1", {}),
            )
        )
        gateway = f"{NETWORK}/natGateways/demo-node-natgw-1"
        self._put(gateway, {"publicIpAddresses": [{"id": out["id"]}]}, **standard)
        for name, cidr, group, extra in (
            ("control-plane", "10.0.0.0/16", "controlplane", {}),
            ("node", "10.1.0.0/16", "node", {"natGateway": {"id": gateway}}),
        ):
            links = {"networkSecurityGroup": {"id": f"{groups}/demo-{group}-nsg"}} | extra
            properties = {"addressPrefix": cidr, "routeTable": table} | links
            self.arm.put(f"{VNET}/subnets/{name}-subnet", {"properties": properties})
        front = {"id": f"{BALANCER}/frontendIPConfigurations/demo-public-lb-frontEnd"}
        pool = {"id": f"{BALANCER}/backendAddressPools/demo-public-lb-backendPool"}
        both = {"backendAddressPool": pool, "idleTimeoutInMinutes": 4}
        rule = both | {"frontendIPConfiguration": front, "protocol": "Tcp"}
        rule |= {"frontendPort": 6443, "backendPort": 6443, "loadDistribution": "Default"}
        rule |= {"disableOutboundSnat": True, "enableFloatingIP": False}
        probe = {"protocol": "Https", "port": 6443, "requestPath": "/readyz"}
        parts = {
            "frontendIPConfigurations": (
                "demo-public-lb-frontEnd",
                {"publicIPAddress": {"id": api["id"]}},
            ),
            "backendAddressPools": ("demo-public-lb-backendPool", {}),
            "probes": ("HTTPSProbe", probe | {"intervalInSeconds": 15, "probeThreshold": 1}),
            "loadBalancingRules": (
                "LBRuleHTTPS",
                rule | {"probe": {"id": f"{BALANCER}/probes/HTTPSProbe"}},
            ),
            "outboundRules": (
                "OutboundNATAllProtocols",
                both | {"protocol": "All", "frontendIPConfigurations": [front]},
            ),
        }
        properties = {key: [{"name": n, "properties": p}] for key, (n, p) in parts.items()}
        self._put(BALANCER, properties, "apiserver", named=False, **standard)
        ssh = {"protocol": "Tcp", "frontendIPConfiguration": front, "frontendPort": 22}
        ssh |= {"backendPort": 22, "idleTimeoutInMinutes": 4, "enableFloatingIP": False}
        nat = self.arm.put(f"{BALANCER}/inboundNatRules/{LEADER}", {"properties": ssh})
        self._leads = {
            "loadBalancerBackendAddressPools": [pool],
            "loadBalancerInboundNatRules": [{"id": nat["id"]}],
        }
        return api["properties"]["dnsSettings"]["fqdn"]

    def _init_data(self):
        stems = {"ca": "ca", "etcd": "etcd/ca", "proxy": "front-proxy-ca", "sa": "sa"}
        files = {}
        for name, (public, key) in self.keys.pairs.items():
            stem = f"/etc/kubernetes/pki/{stems[name]}"
            files |= {f"{stem}.{'pub' if name == 'sa' else 'crt'}": public, f"{stem}.key": key}
        cluster = {"clusterName": "demo", "kubernetesVersion": VERSION}
        cluster |= {"controlPlaneEndpoint": f"{self.host}:6443"}
        cluster |= {"networking": {"podSubnet": "192.168.0.0/16"}}
        configs = {"ClusterConfiguration": cluster, "InitConfiguration": {"nodeRegistration": NODE}}
        return self._cloud_config("init", "kubeadm", configs, files)

    def _cloud_config(self, command, name, configs, files):
        path = f"/run/kubeadm/{name}.yaml"
        documents = [
            {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, **config}
            for kind, config in configs.items()
        ]
        files = files | {"/etc/kubernetes/azure.json": self.azure_json}
        files |= {path: yaml.safe_dump_all(documents, width=999)}
        lines = ["## template: jinja", "#cloud-config", "", "write_files:"]
        for place, content in (files | {"/run/cluster-api/placeholder": "empty"}).items():
            lines += [f"-   path: {place}", "    permissions: '0640'", "    content: |"]
            lines += [f"      {line}" for line in content.splitlines()]
        done = "echo success > /run/cluster-api/bootstrap-success.complete"
        return "\n".join(
            [*lines, "runcmd:", f"  - 'kubeadm {command} --config {path} && {done}'\n"]
        )

    def _profile(self, data, os_disk, data_disks=(), **name):
        key = {"path": "/home/capi/.ssh/authorized_keys", "keyData": self.keys.ssh}
        linux = {"disablePasswordAuthentication": True, "ssh": {"publicKeys": [key]}}
        os_disk = {"osType": "Linux", "createOption": "FromImage", "diskSizeGB": 128} | os_disk
        return {
            "osProfile": name
            | {"adminUsername": "capi", "customData": b64(data), "linuxConfiguration": linux},
            "storageProfile": {
                "imageReference": IMAGE,
                "osDisk": os_disk,
                "dataDisks": list(data_disks),
            },
            "diagnosticsProfile": {"bootDiagnostics": {"enabled": True}},
        }

    def _machine(self, name, data):
        self.data[name], leads = data, name == LEADER
        role, nic = "control-plane" if leads else "node", f"{NETWORK}/networkInterfaces/{name}-nic"
        address = {"subnet": {"id": f"{VNET}/subnets/{role}-subnet"}, "primary": True}
        address |= {"privateIPAllocationMethod": "Dynamic"} | (self._leads if leads else {})
        properties = {"enableAcceleratedNetworking": True, "enableIPForwarding": False}
        properties["ipConfigurations"] = [{"name": "pipConfig", "properties": address}]
        self._put(nic, properties, more_tags=IN_KUBERNETES)
        etcd = {"name": f"{name}_etcddisk", "lun": 0, "diskSizeGB": 256, "createOption": "Empty"}
        disks = [etcd | {"caching": "ReadWrite"}] if leads else []
        os_disk = {"name": f"{name}_OSDisk", "caching": "None"}
        properties = self._profile(data, os_disk, disks, computerName=name) | {
            "hardwareProfile": {"vmSize": SIZE},
            "networkProfile": {"networkInterfaces": [{"id": nic, "properties": {"primary": True}}]},
        }
        place = {"zones": ["2"]} if leads else {}
        id = f"{COMPUTE}/virtualMachines/{name}"
        self._put(id, properties, role, more_tags=IN_KUBERNETES, **place)

    def _scale_set(self, data):
        """With no caching for its disk, and the extension of releases before 1.25."""
        self.data["demo-mp-0"] = data
        address = {"subnet": {"id": f"{VNET}/subnets/node-subnet"}, "primary": True}
        address |= {"privateIPAddressVersion": "IPv4"}
        nic = {"primary": True, "enableIPForwarding": True, "enableAcceleratedNetworking": True}
        nic["ipConfigurations"] = [{"name": "ipConfig0", "properties": address}]
        waits = {"publisher": "Microsoft.Azure.ContainerUpstream", "typeHandlerVersion": "1.0"}
        waits |= {"type": "CAPZ.Linux.Bootstrapping"}
        waits["protectedSettings"] = {
            "commandToExecute": "for i in $(seq 1 60); do test -f "
            "/run/cluster-api/bootstrap-success.complete && break; sleep 5; done"
        }
        profile = self._profile(data, {}, computerNamePrefix="demo-mp-0") | {
            "networkProfile": {
                "networkInterfaceConfigurations": [{"name": "demo-mp-0-nic-0", "properties": nic}]
            },
            "extensionProfile": {"extensions": [{"name": waits["type"], "properties": waits}]},
        }
        properties = {"orchestrationMode": "Uniform", "singlePlacementGroup": False}
        properties |= {"overprovision": False, "upgradePolicy": {"mode": "Manual"}}
        digest = {"capz-custom-data-hash": hashlib.sha256(b64(data).encode()).hexdigest()}
        self._put(
            SCALE_SET,
            properties | {"virtualMachineProfile": profile},
            "node",
            more_tags=IN_KUBERNETES | digest,
            sku={"name": SIZE, "tier": "Standard", "capacity": 1},
        )
