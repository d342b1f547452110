"""A virtual machine's `osProfile`: its name, its login, and the data that it boots with."""

import base64
import binascii
import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.errors import Json, invalid_parameter, missing_parameter
from azkube.sandbox.arm.types import Write
from azkube.sandbox.compute.base import change_not_allowed, check_unchanged

_LONGEST_CUSTOM_DATA = 87380
_KEYS = "linuxConfiguration.ssh.publicKeys"
_RESERVED_USERS = frozenset(["admin", "administrator", "guest", "root", "test", "user"])
_FORBIDDEN_IN_NAMES = re.compile(r"""[^!-~]|[`~!@#$%^&*()=+_\[\]{}\\|;:'",<>/?]""")


def build_os_profile(write: Write, os_type: str) -> None:
    profile = write.properties.get("osProfile")
    if profile is None:
        if dig(write.properties, "storageProfile.osDisk.createOption") == "Attach":
            return
        raise missing_parameter("osProfile")
    password, custom_data = profile.pop("adminPassword", None), profile.pop("customData", None)
    if isinstance(allowed := profile.get("allowExtensionOperations"), str):
        profile["allowExtensionOperations"] = allowed.lower() == "true"  # Azure takes it in quotes.
    if write.old:
        _check_unchanged(write, profile, custom_data)
        return
    _check_names(profile, os_type)
    if custom_data is not None:
        _check_custom_data(custom_data)
        write.hidden["customData"] = custom_data
    if os_type == "Windows":
        _build_windows(profile, password)
    else:
        _build_linux(profile, password)
    profile.setdefault("secrets", [])
    profile.setdefault("allowExtensionOperations", True)
    profile.setdefault("requireGuestProvisionSignal", True)


def _check_unchanged(write: Write, profile: Json, custom_data: str | None) -> None:
    old = dig(write.old and write.old.properties, "osProfile", {})
    if custom_data not in (None, write.hidden.get("customData")):
        raise change_not_allowed("customData")
    if dig(old, _KEYS) != dig(profile, _KEYS):
        raise change_not_allowed(_KEYS)
    for name in ("computerName", "adminUsername"):
        check_unchanged(name, old.get(name), profile.get(name))


def _check_names(profile: Json, os_type: str) -> None:
    for name in ("computerName", "adminUsername"):
        if not profile.get(name):
            raise missing_parameter(name)
    name, longest = profile["computerName"], 15 if os_type == "Windows" else 64
    is_unfit = os_type == "Windows" and (name.isdecimal() or "." in name)
    if len(name) > longest or is_unfit or _FORBIDDEN_IN_NAMES.search(name):
        what = "Windows computer name" if os_type == "Windows" else "Linux host name"
        raise invalid_parameter(
            "computerName",
            f"{what} cannot exceed {longest} characters in length or contain the following "
            "characters: ` ~ ! @ # $ % ^ & * ( ) = + _ [ ] { } \\ | ; : ' \" , < > / ?.",
        )
    if profile["adminUsername"].lower() in _RESERVED_USERS:
        raise invalid_parameter("adminUsername", "The Admin Username specified is not allowed.")


def _check_custom_data(text: str) -> None:
    try:
        base64.b64decode(text, validate=True)
        valid = len(text) <= _LONGEST_CUSTOM_DATA
    except (binascii.Error, ValueError):
        valid = False
    if not valid:
        raise invalid_parameter(
            "customData",
            "Custom data in OSProfile must be in Base64 encoding and with a maximum length of "
            f"{_LONGEST_CUSTOM_DATA} characters.",
        )


def _build_windows(profile: Json, password: str | None) -> None:
    if "linuxConfiguration" in profile:
        message = "The value of parameter linuxConfiguration is invalid."
        raise invalid_parameter("linuxConfiguration", message)
    _check_password(password, 8, 123)
    windows = profile.setdefault("windowsConfiguration", {})
    windows.setdefault("provisionVMAgent", True)
    mode = "AutomaticByOS" if windows.setdefault("enableAutomaticUpdates", True) else "Manual"
    windows.setdefault("patchSettings", {"patchMode": mode, "assessmentMode": "ImageDefault"})


def _build_linux(profile: Json, password: str | None) -> None:
    if "windowsConfiguration" in profile:
        message = "The value of parameter windowsConfiguration is invalid."
        raise invalid_parameter("windowsConfiguration", message)
    linux = profile.setdefault("linuxConfiguration", {})
    keys = dig(profile, _KEYS, [])
    if not linux.setdefault("disablePasswordAuthentication", False):
        _check_password(password, 6, 72)
    elif not keys:
        raise invalid_parameter(
            "linuxConfiguration",
            "Authentication using either SSH or by user name and password must be enabled in "
            "Linux profile.",
        )
    for key in keys:
        _check_key(key, profile["adminUsername"])
    linux.setdefault("provisionVMAgent", True)
    patches = {"patchMode": "ImageDefault", "assessmentMode": "ImageDefault"}
    linux["patchSettings"] = patches | linux.get("patchSettings", {})


def _check_password(password: str | None, shortest: int, longest: int) -> None:
    if not password:
        raise missing_parameter("adminPassword")
    kinds = sum(bool(re.search(kind, password)) for kind in ("[A-Z]", "[a-z]", r"\d", r"[\W_]"))
    if kinds < 3 or not shortest <= len(password) <= longest:
        raise invalid_parameter(
            "adminPassword",
            f"The supplied password must be between {shortest}-{longest} characters long and must "
            "satisfy at least 3 of password complexity requirements from the following:\r\n"
            "1) Contains an uppercase character\r\n2) Contains a lowercase character\r\n"
            "3) Contains a numeric digit\r\n4) Contains a special character\r\n"
            "5) Control characters are not allowed",
        )


def _check_key(key: Json, user: str) -> None:
    path = f"/home/{user}/.ssh/authorized_keys"
    if key.get("path") != path:
        raise invalid_parameter(
            f"{_KEYS}.path",
            f"Destination path for SSH public keys is currently limited to its default value "
            f"{path}  due to a known issue in Linux provisioning agent.",
        )
    if not _is_accepted_key(key.get("keyData", "")):
        target = f"{_KEYS}.keyData"
        raise invalid_parameter(target, f"The value of parameter {target} is invalid.")


def _is_accepted_key(text: str) -> bool:
    """Azure takes Ed25519, and RSA of at least 2,048 bits."""
    try:
        key = load_ssh_public_key(text.strip().encode())
    except (ValueError, UnsupportedAlgorithm):
        return False
    if isinstance(key, rsa.RSAPublicKey):
        return key.key_size >= 2048
    return isinstance(key, ed25519.Ed25519PublicKey)
