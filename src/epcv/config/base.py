"""What every table of epcv.toml has in common."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A table of epcv.toml. It is read-only, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
