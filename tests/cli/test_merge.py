"""Laying a manifest over stored objects."""

from azkube.core.merge import merged
from azkube.operations.redaction import holds_redacted, redacted


def body(spec, **metadata):
    return {"kind": "X", "metadata": {"name": "a", "namespace": "b", **metadata}, "spec": spec}


def test_what_the_manifest_dropped_goes_and_what_controllers_wrote_stays():
    stored = merged(body({"tags": {"a": "1", "b": "2"}}, labels={"mine": "1"}), None)
    stored["spec"]["generated"] = "key"
    stored["metadata"]["labels"]["theirs"] = "1"
    stored["metadata"]["finalizers"] = ["theirs"]
    stored["status"] = {"ready": True}

    result = merged(body({"tags": {"a": "3"}}), stored)

    assert result["spec"] == {"tags": {"a": "3"}, "generated": "key"}
    assert result["metadata"]["labels"] == {"theirs": "1"}
    assert result["metadata"]["finalizers"] == ["theirs"]
    assert result["status"] == {"ready": True}
    assert merged(body({"tags": {"a": "3"}}), result) == result


def test_a_blank_endpoint_and_omitted_replicas_leave_the_stored_ones():
    wanted = body({"controlPlaneEndpoint": {"host": "", "port": 0}, "replicas": 1})
    stored = merged(wanted, None)
    stored["spec"] = {"controlPlaneEndpoint": {"host": "api", "port": 6443}, "replicas": 5}

    assert merged(wanted, stored, keep_replicas=True) == stored
    assert merged(wanted, stored)["spec"]["replicas"] == 1


def test_a_dump_cannot_bring_another_homes_claim_or_owners():
    annotations = {"azkube.io/cluster-id": "x", "azkube.io/ledger": "{}", "note": "kept"}
    result = merged(body({}, annotations=annotations, ownerReferences=[{"uid": "gone"}]), None)

    assert result["metadata"]["annotations"].keys() & annotations.keys() == {"note"}
    assert "ownerReferences" not in result["metadata"]


def test_a_token_is_hidden_wherever_it_stands():
    token = "abcdef.0123456789abcdef"
    shown = redacted(body({"join": {"token": token}, "commands": [f"join --token {token}"]}))

    assert "0123456789abcdef" not in str(shown)
    assert holds_redacted(shown)


def test_an_azure_id_in_another_case_is_no_edit_but_a_tag_is():
    def machine(id):
        spec = {"identities": [{"providerID": f"azure://{id}"}], "additionalTags": {"of": id}}
        return body(spec) | {"kind": "AzureMachine"}

    id = "/subscriptions/s/resourceGroups/g"
    result = merged(machine(id.upper()), merged(machine(id), None))

    assert result["spec"] == machine(id)["spec"] | {"additionalTags": {"of": id.upper()}}
