"""A repository that workers clone, and the secrets that they need for it."""

import os

from prefect.blocks.core import Block
from prefect.blocks.system import Secret
from pydantic import Field

from epcv.errors import ConfigError
from epcv.team.naming import is_name, require_address
from epcv.workspace.masking import register_secret


class Repository(Block):
    """A git repository that epcv's workers clone and push changes to."""

    _block_type_name = "EPCV Repository"

    url: str = Field(description="A git URL without a password, or a path on the workers' machine.")
    base: str = Field(default="", description="The branch that has epcv.toml and starts changes. Empty: the default.")
    secrets: dict[str, str] = Field(
        default_factory=dict,
        description="Environment variables, each with the name of the Secret block that holds its value. "
        "EPCV_GIT_TOKEN and EPCV_GIT_USERNAME are for git alone.",
    )

    @classmethod
    def saved(cls, name: str) -> "Repository | None":
        """Load the block of this name, or return None if there is none."""
        try:
            found = cls.load(name)
        except ValueError:
            return None
        assert isinstance(found, cls)
        return found

    @classmethod
    def named(cls, text: str) -> "Repository":
        """Return the repository that a deployment's parameter means: a block's name, or an address."""
        text = text.strip()
        found = cls.saved(text) if is_name(text) else cls(url=text)
        if not found:
            raise ConfigError(f"There is no EPCV Repository block called {text}. Make it with: epcv deploy")
        require_address(found.url)
        return found

    def secret_values(self) -> dict[str, str]:
        """Load each secret, mask it from now on, and return the values by environment variable."""
        values = {}
        for variable, name in self.secrets.items():
            try:
                secret = Secret.load(name)
            except ValueError as error:
                raise ConfigError(
                    f"The Secret block {name} is gone. Store it again with: epcv deploy --secret {variable}"
                ) from error
            assert isinstance(secret, Secret)
            values[variable] = str(secret.get())
            register_secret(values[variable])
        return values

    def store_secret(self, owner: str, variable: str) -> None:
        """Save an environment variable as a Secret block, so that its value is on no command line."""
        name = f"epcv-{owner}-{variable.lower().replace('_', '-')}"
        Secret(value=os.environ[variable].strip()).save(name, overwrite=True)
        self.secrets = self.secrets | {variable: name}
