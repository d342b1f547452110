"""The API server's load balancers and the outbound ones, with their addresses."""

from collections.abc import Sequence

from azkube.api.azure.network import BackendPool, FrontendIp, LoadBalancer
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Resource
from azkube.provider.desired.addresses import api_dns_label, public_ip
from azkube.provider.desired.scope import Scope, ref

_PROBE = "HTTPSProbe"
_IDLE_MINUTES = 4


def balancers(scope: Scope, zones: Sequence[str]) -> list[Resource]:
    resources = []
    if api := api_balancer(scope):
        resources += _balancer(scope, api, zones, "apiServerLB", "apiserver")
    if twin := internal_twin(scope):
        resources += _balancer(scope, twin, zones, "apiServerLB", "apiserver-internal")
    if plane := scope.network.control_plane_outbound_lb:
        resources += _balancer(
            scope, plane, zones, "controlPlaneOutboundLB", "controlPlaneOutbound"
        )
    if outbound := scope.network.node_outbound_lb:
        resources += _balancer(scope, outbound, zones, "nodeOutboundLB", "nodeOutbound")
    return resources


def api_balancer(scope: Scope) -> LoadBalancer | None:
    return scope.network.api_server_lb if scope.spec.control_plane_enabled else None


def internal_twin(scope: Scope) -> LoadBalancer | None:
    """Azure keeps public and private frontends apart, so a private IP needs its own balancer."""
    api = api_balancer(scope)
    if api is None or scope.is_private:
        return None
    address = next((each.private_ip for each in api.frontend_ips if each.private_ip), None)
    if address is None:
        return None
    return LoadBalancer(
        name=f"{api.name}-internal",
        type="Internal",
        frontend_ips=[FrontendIp(name=f"{api.name}-frontEnd-internal-ip", private_ip=address)],
        backend_pool=BackendPool(name=f"{api.backend_pool.name}-internal"),
        idle_timeout_in_minutes=api.idle_timeout_in_minutes,
        availability_zones=api.availability_zones,
    )


def control_plane_pools(scope: Scope) -> list[ResourceId]:
    found = (api_balancer(scope), internal_twin(scope), scope.network.control_plane_outbound_lb)
    return [pool_id(scope, each) for each in found if each]


def balancer_id(scope: Scope, spec: LoadBalancer) -> ResourceId:
    return scope.network_id("loadBalancers", spec.name)


def pool_id(scope: Scope, spec: LoadBalancer) -> ResourceId:
    return balancer_id(scope, spec).child("backendAddressPools", spec.backend_pool.name)


def frontend_ids(scope: Scope, spec: LoadBalancer) -> list[ResourceId]:
    id = balancer_id(scope, spec)
    own = [each for each in spec.frontend_ips if each.public_ip or spec.type == "Internal"]
    return [id.child("frontendIPConfigurations", each.name) for each in own]


def _balancer(
    scope: Scope, spec: LoadBalancer, zones: Sequence[str], key: str, role: str
) -> list[Resource]:
    serves_api, path = key == "apiServerLB", f"networkSpec.{key}"
    addresses, frontends, needs = [], [], []
    for index, each in enumerate(spec.frontend_ips):
        if spec.type == "Internal":
            subnet = scope.subnet(scope.network.subnets_for("control-plane")[0].name)
            frontends.append(_private_frontend(each, subnet, spec.availability_zones))
            needs.append(subnet)
        elif each.public_ip:
            address = public_ip(
                scope,
                each.public_ip,
                spec.availability_zones or zones,
                f"{path}.frontendIPs[{index}].publicIP",
                api_dns_label(scope, each.public_ip.name) if serves_api else "",
            )
            frontends.append(
                {"name": each.name, "properties": {"publicIPAddress": ref(address.id)}}
            )
            addresses.append(address)
            needs.append(address.id)
    properties: Json = {
        "frontendIPConfigurations": frontends,
        "backendAddressPools": [{"name": spec.backend_pool.name}],
        "outboundRules": [_outbound_rule(scope, spec)] if addresses else [],
    }
    if serves_api:
        properties |= {"probes": [_probe(scope)], "loadBalancingRules": _api_rules(scope, spec)}
    balancer = Resource(
        balancer_id(scope, spec),
        {
            **scope.place,
            "tags": scope.tags(role=role),
            "sku": {"name": "Standard"},
            "properties": properties,
        },
        needs=tuple(needs),
        immutable=("sku",),
        field=scope.field(path),
        fields=scope.fields({"properties.frontendIPConfigurations": f"{path}.frontendIPs"}),
    )
    return [*addresses, balancer]


def _private_frontend(frontend: FrontendIp, subnet: ResourceId, zones: Sequence[str]) -> Json:
    return {
        "name": frontend.name,
        "zones": sorted(zones) or None,
        "properties": {
            "subnet": ref(subnet),
            "privateIPAllocationMethod": "Static",
            "privateIPAddress": frontend.private_ip,
        },
    }


def _outbound_rule(scope: Scope, spec: LoadBalancer) -> Json:
    return {
        "name": "OutboundNATAllProtocols",
        "properties": {
            "protocol": "All",
            "idleTimeoutInMinutes": spec.idle_timeout_in_minutes or _IDLE_MINUTES,
            "frontendIPConfigurations": [ref(id) for id in frontend_ids(scope, spec)],
            "backendAddressPool": ref(pool_id(scope, spec)),
        },
    }


def _probe(scope: Scope) -> Json:
    return {
        "name": _PROBE,
        "properties": {
            "protocol": "Https",
            "port": scope.backend_port,
            "requestPath": "/readyz",
            "intervalInSeconds": 15,
            "probeThreshold": 1,
        },
    }


def _api_rules(scope: Scope, spec: LoadBalancer) -> list[Json]:
    more = scope.network.additional_api_server_lb_ports
    ports = [("LBRuleHTTPS", scope.frontend_port, scope.backend_port)]
    ports += [(each.name, each.port, each.port) for each in more]
    return [
        {
            "name": name,
            "properties": {
                "protocol": "Tcp",
                "frontendPort": frontend,
                "backendPort": backend,
                "idleTimeoutInMinutes": spec.idle_timeout_in_minutes or _IDLE_MINUTES,
                # The outbound rule uses the same frontend, and Azure lets only one of them do so.
                "disableOutboundSnat": True,
                "enableFloatingIP": False,
                "loadDistribution": "Default",
                "frontendIPConfiguration": ref(frontend_ids(scope, spec)[0]),
                "backendAddressPool": ref(pool_id(scope, spec)),
                "probe": ref(balancer_id(scope, spec).child("probes", _PROBE)),
            },
        }
        for name, frontend, backend in ports
    ]
