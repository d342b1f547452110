"""All the objects of an installation, in an order in which they can be applied."""

from azkube import __version__
from azkube.api.base import Json
from azkube.manager.install import names
from azkube.manager.install.crds import crds
from azkube.manager.install.deployment import deployment
from azkube.manager.install.rbac import rbac
from azkube.manager.install.settings import Settings
from azkube.manager.webhooks import client_config, configurations

VERSION_LABEL = "app.kubernetes.io/version"


def bundle(settings: Settings) -> list[Json]:
    namespace, url = settings.namespace, settings.webhook_url
    made = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": names.metadata(namespace)},
        # Even with no manager: an older version must be refused, not stored unconverted.
        *crds(settings.kinds, conversion=client_config("/convert", namespace, url)),
        *rbac(settings),
    ]
    if settings.deployed or url:
        for each in configurations(namespace, provider_only=settings.provider_only, url=url):
            made.append(each | {"metadata": each["metadata"] | names.metadata(names.WEBHOOKS)})
    # Commands take the mark to mean that all the above is there.
    made.append(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": names.metadata(names.MARK, namespace),
            "immutable": True,  # Or `kubectl apply` could turn a real home into the sandbox's.
            "data": settings.mark,
        }
    )
    if settings.deployed:
        made += deployment(settings)
    return labelled(made, {VERSION_LABEL: __version__})


def labelled(objects: list[Json], labels: Json) -> list[Json]:
    for each in objects:
        each["metadata"]["labels"] |= labels
    return objects
