"""A private authority, and certificates from it for 127.0.0.1."""

from types import SimpleNamespace

import trustme
from cryptography.hazmat.primitives import serialization

KEY_PASSWORD = "key-secret-4711"


def issue(directory):
    """Paths of `authority`, `certificate`, `key`, `locked_key`, and `keystore` with key and certificate."""
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)

    def pkcs8(encryption):
        return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)

    contents = {
        "authority": authority.cert_pem.bytes(),
        "certificate": issued.cert_chain_pems[0].bytes(),
        "key": pkcs8(serialization.NoEncryption()),
        "locked_key": pkcs8(serialization.BestAvailableEncryption(KEY_PASSWORD.encode())),
    }
    contents["keystore"] = contents["key"] + contents["certificate"]
    for name, content in contents.items():
        (directory / f"{name}.pem").write_bytes(content)
    return SimpleNamespace(**{name: directory / f"{name}.pem" for name in contents})
