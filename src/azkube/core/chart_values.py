"""From a HelmChartProxy and a cluster's objects to the release that Helm is given. Pure."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from azkube.api.base import Json
from azkube.api.common import SecretReference
from azkube.api.errors import UserError
from azkube.api.go_template import NO_VALUE, TemplateError, render
from azkube.api.helm import HelmChartProxy, HelmReleaseProxy, HelmReleaseProxySpec
from azkube.api.kinds import from_json
from azkube.api.kubernetes import Secret
from azkube.api.paths import dig
from azkube.core import naming
from azkube.store.protocol import Key
from azkube.workload.helm_arguments import Release

Find = Callable[[Key], Json | None]
"""Gives a stored object's JSON, as `bodies.get` and `objects.body` do."""

_LONGEST_RELEASE = 53
_PARTS = {"ControlPlane": "controlPlaneRef", "InfraCluster": "infrastructureRef"}


def release_for(chart: HelmChartProxy, cluster: Json, find: Find) -> Release:
    """With its values rendered and its Secrets read. Raises `UserError`."""
    release = replace(release_of(chart), values=values_for(chart, cluster, find))
    return with_access(release, chart, find)


def release_of(proxy: HelmChartProxy | HelmReleaseProxy) -> Release:
    """As the object has it: a HelmChartProxy's values are still a template."""
    spec = proxy.spec
    return Release(
        name=spec.release_name or _generated_name(proxy.name),
        namespace=spec.namespace or "default",
        repo_url=spec.repo_url,
        chart=spec.chart_name,
        version=spec.version or None,
        values=spec.values if isinstance(spec, HelmReleaseProxySpec) else spec.values_template,
        options=spec.options.to_json(),
        skips_tls_check=bool(spec.tls_config and spec.tls_config.insecure_skip_tls_verify),
    )


def _generated_name(name: str) -> str:
    """Upstream's holds the time of day. This one is the same in a plan and after a crash."""
    if len(name) <= _LONGEST_RELEASE:
        return name
    return f"{name[: _LONGEST_RELEASE - 9].rstrip('-.')}-{naming.digest(name)[:8]}"


def values_for(chart: HelmChartProxy, cluster: Json, find: Find) -> str:
    try:
        return rendered(chart.spec.values_template, cluster, find)
    except TemplateError as error:
        raise UserError(
            f"the values of {chart.ref} cannot be worked out for cluster "
            f"{cluster['metadata']['name']}",
            cause=str(error),
            field=f"{chart.ref} spec.valuesTemplate",
            fix="mend the template; it can read .Cluster, .ControlPlane and .InfraCluster",
            reason="ValueParsingFailed",
        ) from None


def rendered(template: str, cluster: Json, find: Find) -> str:
    """Objects have their v1beta2 shape, as upstream's, unless the template fits only v1beta1."""
    if "{{" not in template:
        return template
    objects = _objects(cluster, find)
    try:
        text = render(template, {name: _steady(body) for name, body in objects.items()})
    except TemplateError:
        if (older := _with_v1beta1(template, objects)) is None:
            raise
        return older
    return (_with_v1beta1(template, objects) or text) if NO_VALUE in text else text


def with_endpoint(cluster: Json) -> Json:
    """For a look ahead: the Cluster, with a stand-in for an address that Azure has yet to give."""
    if dig(cluster, "spec", "controlPlaneEndpoint", "host"):
        return cluster
    endpoint = {"host": "known-after-apply.invalid", "port": 6443}
    return {**cluster, "spec": {**cluster.get("spec", {}), "controlPlaneEndpoint": endpoint}}


def _objects(cluster: Json, find: Find) -> dict[str, Json]:
    found = {"Cluster": cluster}
    namespace = cluster["metadata"].get("namespace", "default")
    for name, field in _PARTS.items():
        reference = dig(cluster, "spec", field)
        if reference and (body := find(Key(reference["kind"], namespace, reference["name"]))):
            found[name] = body
    return found


def _with_v1beta1(template: str, objects: dict[str, Json]) -> str | None:
    from azkube.api.conversion import from_hub

    data = {
        name: _steady(from_hub(from_json(body)).data if "/v1beta2" in body["apiVersion"] else body)
        for name, body in objects.items()
    }
    with suppress(TemplateError):
        if NO_VALUE not in (text := render(template, data)):
            return text
    return None


def _steady(body: Json) -> Json:
    """Without what changes by the minute, or values that print a whole object would never rest."""
    held = body["metadata"]
    annotations = held.get("annotations", {}).items()
    metadata = {
        **{key: value for key, value in held.items() if key != "resourceVersion"},
        "labels": held.get("labels", {}),
        "annotations": {k: v for k, v in annotations if not k.startswith("azkube.io/")},
    }
    status = {key: value for key, value in body.get("status", {}).items() if key != "conditions"}
    return {**body, "metadata": metadata, "status": status}


def with_access(release: Release, proxy: HelmChartProxy | HelmReleaseProxy, find: Find) -> Release:
    """With the registry logins and the CA that the proxy's Secrets hold."""
    spec = proxy.spec
    if spec.credentials and spec.credentials.secret.name:
        path, key = "spec.credentials", spec.credentials.key or "config.json"
        logins = _logins(_secret_text(proxy, path, spec.credentials.secret, key, find))
        if logins is None:
            raise _unusable(
                proxy,
                path,
                f"{key} in Secret/{spec.credentials.secret.name} is not JSON with `auths`",
                "give it the file that `helm registry login` writes; credential helpers do not run",
            )
        release = replace(release, registry_config=logins)
    if spec.tls_config and (secret := spec.tls_config.ca_secret) and secret.name:
        path = "spec.tlsConfig.caSecret"
        release = replace(release, ca=_secret_text(proxy, path, secret, "ca.crt", find))
        if "-----BEGIN CERTIFICATE-----" not in release.ca:
            cause = f"ca.crt in Secret/{secret.name} holds no certificate"
            raise _unusable(proxy, path, cause, "give it the CA's certificate as PEM")
    return release


def _logins(config: str) -> str | None:
    """Only `auths`: the other keys of such a file name programs for helm to run."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        auths = json.loads(config)["auths"]
        if isinstance(auths, dict) and all(isinstance(each, dict) for each in auths.values()):
            return json.dumps({"auths": auths})
    return None


def _secret_text(
    proxy: HelmChartProxy | HelmReleaseProxy,
    path: str,
    secret: SecretReference,
    key: str,
    find: Find,
) -> str:
    body = find(Key(Secret.KIND, secret.namespace or proxy.namespace, secret.name or ""))
    if body is None:
        cause = f"Secret/{secret.name} does not exist"
        raise _unusable(proxy, path, cause, "add it to the manifest, or correct the name")
    text = Secret.from_json(body).text(key)
    if text is None:
        raise _unusable(proxy, path, f"Secret/{secret.name} has no key {key}", "add that key")
    return text


def _unusable(
    proxy: HelmChartProxy | HelmReleaseProxy, path: str, cause: str, fix: str
) -> UserError:
    return UserError(
        f"the repository of chart {proxy.spec.chart_name} cannot be used",
        cause=cause,
        field=f"{proxy.ref} {path}",
        fix=fix,
        reason="GetCredentialsFailed",
    )
