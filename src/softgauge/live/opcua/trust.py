"""Our certificate, and the list of those that we trust."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asyncua.crypto import uacrypto
from asyncua.crypto.permission_rules import User, UserRole
from cryptography import x509

from softgauge.errors import InputError
from softgauge.live.config import OpcEndpoint


@dataclass(frozen=True)
class Trust:
    certificate: Path
    private_key: Path
    uri: str  # the application's name, which has to be the one in its certificate
    trusted: list[x509.Certificate]

    @classmethod
    async def load(cls, settings: OpcEndpoint) -> "Trust | None":
        if not (settings.certificate and settings.private_key and settings.trusted):
            return None
        path = settings.private_key
        try:
            await uacrypto.load_private_key(path)
            own = await uacrypto.load_certificate(path := settings.certificate)
            names = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            uri, trusted = names.get_values_for_type(x509.UniformResourceIdentifier)[0], []
            for path in sorted([*settings.trusted.glob("*.der"), *settings.trusted.glob("*.pem")]):
                trusted.append(await uacrypto.load_certificate(path))
        except (OSError, ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
            raise InputError(
                f"Cannot use {path}: {error}. OPC UA needs .pem or .der files, a key without a password, and a "
                "certificate with a URI among its alternative names."
            ) from error
        if not trusted:
            raise InputError(f"The trust list {settings.trusted} is empty. Put the other side's certificate there.")
        return cls(settings.certificate, settings.private_key, uri, trusted)

    def find(self, content: bytes | None) -> bytes | None:
        """This certificate, or the first of this chain, if it is on the list and in date."""
        now = datetime.now(UTC)
        valid = (known for known in self.trusted if known.not_valid_before_utc <= now <= known.not_valid_after_utc)
        return next(filter((content or b"").startswith, map(uacrypto.der_from_x509, valid)), None)

    def get_user(self, server: Any, username: Any = None, password: Any = None, certificate: Any = None) -> User | None:
        """asyncua asks this before it activates a session, with the certificate that secures the channel."""
        return User(UserRole.User) if self.find(certificate) else None
