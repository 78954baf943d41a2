"""The helper reaches a worker that serves TLS and checks its clients."""

import datetime
import ipaddress

import grpc
import numpy as np
import tensorflow_federated as tff
import workers
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, hour = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(hours=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - hour, now + hour)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.PEM), private


def test_a_client_with_a_certificate_is_served(tmp_path):
    certificate, key = self_signed()
    (tmp_path / "both.pem").write_bytes(certificate + key)
    flags = [f"--tls-{part}={tmp_path}/both.pem" for part in ("cert", "key", "client-ca")]
    credentials = grpc.ssl_channel_credentials(certificate, key, certificate)
    with workers.start(workers.OURS, *flags, credentials=credentials) as worker:
        assert worker.run(tff.tensorflow.computation(lambda x: x + 1, np.int32), 1) == 2
