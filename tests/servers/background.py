"""What the recording servers share: a thread of their own, a port that they keep, and a certificate."""

import asyncio
import ssl
import threading
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class BackgroundServer:
    """Serves from its own thread, so that plain and async tests alike can use it, as a context manager."""

    def __init__(self, host, port):
        self.host, self.port = host, port
        self._thread = None
        self._recorded = threading.Condition()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Listens, on the same port as before if it was stopped."""
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        self.port = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()

    def stop(self):
        if self._thread is not None:
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._thread = None

    def _run(self):
        with self._runner:
            self._loop.run_forever()

    def _record(self, records, record):
        with self._recorded:
            records.append(record)
            self._recorded.notify_all()

    def _wait_for(self, records, count, timeout):
        with self._recorded:
            assert self._recorded.wait_for(lambda: len(records) >= count, timeout), f"{len(records)} of {count} came"
            return list(records)


class Certificate:
    """Self-signed, for one IP address. A client trusts it by taking `ca_file` as its authority."""

    def __init__(self, folder, address="127.0.0.1"):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Tradewind tests")])
        now = datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.ca_file, key_file = folder / f"{address}.crt", folder / f"{address}.key"
        self.ca_file.write_bytes(certificate.public_bytes(pem))
        key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        self.server_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.server_context.load_cert_chain(self.ca_file, key_file)
