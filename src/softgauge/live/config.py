"""The TOML file that connects the service to a plant. Paths in it are relative to the file."""

import os
import tomllib
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import SplitResult, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError, ValidationInfo, model_validator

from softgauge.errors import InputError
from softgauge.live.guard import is_loopback
from softgauge.tables import parse_duration


def positive_span(text: Any) -> timedelta:
    if not (span := parse_duration(str(text))):
        raise InputError("A span of time must be more than 0.")
    return span


def _existing(path: Path, info: ValidationInfo) -> Path:
    if not (found := (info.context or Path()) / path).exists():
        raise ValueError(f"there is no {found}")
    return found


def _from_environment(name: str) -> str:
    if name not in os.environ:
        raise ValueError(f"the environment variable {name} is not set")
    return name


def _topic(name: str) -> str:
    if not name or set(name) & set("#+\0"):
        raise ValueError("name one topic, without wildcards")
    return name


Span = Annotated[timedelta, BeforeValidator(positive_span)]
Existing = Annotated[Path, AfterValidator(_existing)]
Variable = Annotated[str, AfterValidator(_from_environment)]


class Section(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    pass


class Http(Section):
    certificate: Existing
    private_key: Existing


class Endpoint(Section):
    url: str

    def parts(self, *schemes: str) -> SplitResult:
        parts = urlsplit(self.url)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0 or parts.username:
            raise ValueError(f"write the url like {schemes[0]}://host:port, with no user or password in it")
        return parts


class Link(Endpoint):
    user: str | None = None
    password_variable: Variable | None = None
    timeout: Span = timedelta(seconds=10)  # of silence, after which the link is made anew

    @property
    def password(self) -> str | None:
        return self.password_variable and os.environ[self.password_variable]


class Mqtt(Link):
    prefix: Annotated[str, AfterValidator(_topic)] = "softgauge"
    readings: str | None = None
    labs: str | None = None
    authority: Existing | None = None
    unencrypted: bool = False

    @property
    def address(self) -> SplitResult:
        return self.parts("mqtts", "mqtt")

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.address.scheme == "mqtt" and not (is_loopback(self.address.hostname) or self.unencrypted):
            raise ValueError("a broker on another machine needs mqtts://, or else unencrypted = true")
        return self


class OpcEndpoint(Endpoint):
    certificate: Existing | None = None
    private_key: Existing | None = None
    trusted: Existing | None = None  # a folder of the other sides' certificates

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        given, local = [self.certificate, self.private_key, self.trusted], is_loopback(self.parts("opc.tcp").hostname)
        if not all(given) and (any(given) or not local):
            raise ValueError(
                "give certificate, private_key and trusted together. Beyond this machine OPC UA must be signed, "
                "encrypted and limited to a trust list"
            )
        return self


class OpcSource(Link, OpcEndpoint):
    tags: dict[str, str]  # the node of each input, in which {unit} stands for the unit's name
    units: list[str] | dict[str, str] | None = None  # or what stands for each; by default, those of the history
    every: Span | None = None
    clock: str | None = None  # a node holding the time of the row; each change of it makes a row
    timezone: ZoneInfo | None = None  # of a history whose times had none; by default, this machine's
    write: dict[str, str] = {}  # the node to which each target's estimate is written


class Config(Section):
    http: Http | None = None
    mqtt: Mqtt | None = None
    opcua: OpcSource | None = None
    opcua_server: OpcEndpoint | None = None


def read_config(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context=path.parent)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{path}, {'.'.join(map(str, first['loc']))}: {problem}.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
