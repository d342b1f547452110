"""`sandbox set`: the subscription's own quotas, sizes and images, as ARM then lists them."""

import json

import pytest

SIZE = "Standard_D2s_v5"


def compute(azkube, path, query=""):
    url = azkube.arm.url(f"{azkube.arm.subscription}/providers/Microsoft.Compute/{path}")
    return azkube.arm.send("GET", url + query)[2]["value"]


def limits(azkube, location):
    return {u["name"]["value"]: u["limit"] for u in compute(azkube, f"locations/{location}/usages")}


def skus(azkube, location):
    found = compute(azkube, "skus", f"&$filter=location%20eq%20'{location}'")
    return {sku["name"]: sku for sku in found if sku["resourceType"] == "virtualMachines"}


def test_quotas_hold_where_they_are_set_until_they_are_cleared(azkube):
    usage = [{"name": {"value": "standardDSv5Family"}, "limit": "50", "currentValue": "8"}]
    (azkube.folder / "usage.json").write_text(json.dumps(usage), encoding="utf-16")
    azkube("sandbox", "set", "quota", "--file", "usage.json")
    azkube("sandbox", "set", "quota", "cores", "30")
    azkube("sandbox", "set", "quota", "CORES", "2", "-l", "West Europe")
    assert (limits(azkube, "westeurope")["cores"], limits(azkube, "eastus")["cores"]) == (2, 30)
    assert limits(azkube, "eastus")["standardDSv5Family"] == 42
    assert "quota" in azkube("create", "demo", "-l", "westeurope", "--yes", status=1).stderr

    azkube("sandbox", "set", "quota", "--clear", "-l", "westeurope")
    assert limits(azkube, "westeurope")["cores"] == 30
    azkube("sandbox", "set", "quota", "cores", "--clear")
    azkube.sandbox.stop()
    assert azkube.run("sandbox", "set", "-o", "json").json() == {
        "quotas": [{"name": "standardDSv5Family", "location": None, "limit": 42}],
        "sizes": [],
        "images": [],
    }


def test_sizes_are_restricted_added_withdrawn_and_loaded(azkube):
    azkube("sandbox", "set", "size", SIZE, "--restrict-zones", "2", "-l", "eastus")
    azkube("sandbox", "set", "size", "Standard_B2s", "--withdraw", "-l", "eastus")
    azkube("sandbox", "set", "size", "Standard_X4", "--like", "Standard_D4s_v5", "--zones", "1")
    east, west = skus(azkube, "eastus"), skus(azkube, "westeurope")
    assert [each["restrictionInfo"]["zones"] for each in east[SIZE]["restrictions"]] == [["2"]]
    assert west[SIZE]["restrictions"] == []
    assert set(west) - set(east) == {"Standard_B2s"}
    assert west["Standard_X4"]["locationInfo"][0]["zones"] == ["1"]

    azkube("sandbox", "set", "size", "--clear")
    assert "Standard_X4" not in skus(azkube, "eastus")
    saved = [east[SIZE], east["Standard_X4"], {"resourceType": "disks"}]
    azkube("sandbox", "set", "size", "--file", "-", "--only", input=json.dumps(saved))
    loaded = skus(azkube, "eastus")
    assert set(loaded) == {SIZE, "Standard_X4"}
    for name, sku in loaded.items():
        assert sku["restrictions"] == east[name]["restrictions"]
        assert sorted(map(str, sku["capabilities"])) == sorted(map(str, east[name]["capabilities"]))
    assert "Standard_B2s" in skus(azkube, "westeurope")


def test_an_image_has_only_the_versions_that_are_set(azkube):
    azkube("sandbox", "set", "image", "capi-ubun2-2404", "v1.33.4", "1.34.1")
    assert "1.34.1" in azkube("create", "demo", "-k", "v1.34.3", "--yes", status=1).stderr
    assert (
        "Nothing is set" in azkube("sandbox", "set", "image", "capi-ubun2-2404", "--clear").stdout
    )
    azkube("sandbox", "set", "image", "capi-ubun2-2404", "1.34.1")
    azkube("sandbox", "set", "size", SIZE, "--withdraw")
    assert "Nothing is set" in azkube("sandbox", "set", "--clear").stdout


@pytest.mark.parametrize(
    ("words", "given", "said"),
    [
        ("quota standardDSv5Famly 4", "", "did you mean standardDSv5Family?"),
        (f"quota {SIZE} 4", "", "give its family, standardDSv5Family"),
        ("--clear quota", "", "put it after quota"),
        ("quota cores", "", "add LIMIT"),
        ("quota cores --clear", "", "nothing is set for cores"),
        ("quota cores 4 -l mars", "", "no location 'mars'"),
        ("quota -f missing.json", "", "cannot read missing.json"),
        ("quota -f -", "Name  Limit", "is not JSON"),
        ("quota -f -", '[{"name": 3}]', "is not what `az vm list-usage` prints"),
        ("size -f -", '[{"resourceType": "disks"}]', "lists no machine size"),
        (f"size {SIZE} --zones 1 -l westus", "", "westus has no zone '1'"),
        (f"size {SIZE} --restrict --withdraw", "", "cannot go with"),
        ("size Standard_Z9", "", "add it with --like"),
        ("image capi-ubun2-2404 latest", "", "three numbers"),
    ],
)
def test_bad_input_is_explained_and_starts_nothing(azkube, words, given, said):
    assert said in azkube.run("sandbox", "set", *words.split(), input=given, status=1).stderr
    assert azkube.sandbox.info() is None
