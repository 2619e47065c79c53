"""Settings come from flags, then `SPANMILL_*` variables, then a TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FilePath, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsError,
)

from collector.errors import InvalidInputError
from collector.follow.settings import FollowSettings
from collector.query.prices import ModelPrice
from collector.store.limits import QueryLimits
from curation.alerts.settings import DeclaredAlert
from curation.contract.judges import JudgeDefinition
from curation.playground.settings import PlaygroundSettings
from curation.promotion.settings import PromotionSettings
from curation.signals.settings import SignalSettings
from curation.topics.settings import TopicSettings
from spanmill.server.access.settings import AccessSettings
from spanmill.server.operations.settings import RetentionSettings

Port = Annotated[int, Field(ge=0, le=65535)]


class Limits(BaseModel, extra="forbid"):
    # Arrow's string offsets are 32-bit, and conventions can add as much text again.
    request_mib: Annotated[int, Field(gt=0, le=512)] = 64
    """One request, after decompression."""
    waiting_mib: PositiveInt = 128
    """Spans received but not yet stored. Past this, senders are asked to retry."""
    query_seconds: PositiveFloat = QueryLimits.seconds
    """For one query of spans."""
    query_memory_mib: Annotated[int, Field(ge=128)] = QueryLimits.memory_mib
    """For all queries of spans and the block cache together."""


class Tls(BaseModel, extra="forbid"):
    cert_file: FilePath
    """In PEM. It serves all three ports."""
    key_file: FilePath


class Settings(BaseSettings, env_prefix="SPANMILL_", env_nested_delimiter="__", extra="forbid"):
    data_dir: Path = Path("~/.spanmill")
    """New or empty at first. Only its owner can read it."""
    host: str = "127.0.0.1"
    """For all three ports. Beyond loopback, keys are required."""
    port: Port = 6006
    """The web app, the API, and OTLP over HTTP."""
    grpc_port: Port = 4317
    """OTLP over gRPC."""
    otlp_http_port: Port = 4318
    """The same as `port`, where stock exporters look."""
    public_url: Annotated[str, Field(pattern=r"^https?://[^\s<>|]+$")] | None = None
    """Where people open the web app, for the links in alerts."""
    recreate_missing: bool = False
    """Replace a lost file of the data folder with an empty one."""
    role: Literal["all", "collector"] = "all"
    """A `collector` only takes in spans, for ClickHouse."""
    span_store: str | None = Field(None, repr=False)
    """A ClickHouse address, in place of the data folder's DuckDB file."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """`json`, `text`, or `auto`: text in a terminal and JSON elsewhere."""
    access: AccessSettings = AccessSettings()
    tls: Tls | None = None
    limits: Limits = Limits()
    retention: RetentionSettings = RetentionSettings()
    prices: dict[str, ModelPrice] = Field(default_factory=dict)
    follow: FollowSettings = FollowSettings()
    signals: SignalSettings = Field(default_factory=SignalSettings)
    topics: TopicSettings = TopicSettings()
    alerts: list[DeclaredAlert] = Field(default_factory=list)
    """With the options of `spanmill alerts create`."""
    promotion: PromotionSettings = Field(default_factory=PromotionSettings)
    playground: PlaygroundSettings = Field(default_factory=PlaygroundSettings)
    judges: list[JudgeDefinition] = Field(default_factory=list)
    """Each has a `name`, and the options of `spanmill judges create`."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        variables = EnvSettingsSource(settings_cls, case_sensitive=True, env_prefix="spanmill_")
        variables.env_vars = {_folded(name): value for name, value in os.environ.items()}
        # The arguments are the file's values, which the environment overrides.
        return variables, init_settings


def _folded(variable: str) -> str:
    """Lowercase a variable's name, but not a part in mixed case, such as the project `Audit`."""
    first, *rest = variable.split("__")
    return "__".join([first.lower(), *(part.lower() if part.isupper() else part for part in rest)])


def load_settings(config: Path | None, **flags: Any) -> Settings:
    """Flags that are None were not given. The command line has checked the others."""
    try:
        from_file = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
        settings = Settings(**from_file)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"{config} is not valid TOML: {error}") from error
    except SettingsError as error:
        raise InvalidInputError(f"A SPANMILL_ variable is not valid JSON: {error}") from error
    except ValidationError as error:
        problems = "; ".join(map(_described, error.errors()))
        raise InvalidInputError(f"Bad setting: {problems}") from error
    return settings.model_copy(update={k: flag for k, flag in flags.items() if flag is not None})


def _described(problem: Any) -> str:
    name = ".".join(map(str, problem["loc"]))
    unknown = problem["type"] == "extra_forbidden"
    return f"{name}: {'there is no such setting' if unknown else problem['msg']}"
