"""Reading epcv.toml."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import ConfigError
from epcv.files import read_text


def load_config(root: Path) -> Config:
    path = root / CONFIG_FILE
    if not path.is_file():
        raise ConfigError(f"There is no {CONFIG_FILE} in {root}. Create one with: epcv init")
    try:
        return Config.model_validate(tomllib.loads(read_text(path)))
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise ConfigError(f"{path}: {error}") from error
