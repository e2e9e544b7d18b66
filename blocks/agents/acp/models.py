"""The models that an agent offers for a session, and the request that chooses one."""

from dataclasses import dataclass
from typing import Any

from acp import AGENT_METHODS, schema
from pydantic import BaseModel, Field


class _ListedModel(BaseModel):
    id: str = Field(alias="modelId")
    name: str = ""


class _ListedModels(BaseModel):
    """The list that came before configuration options. The package has dropped it, and Gemini CLI still sends it."""

    available: list[_ListedModel] = Field(alias="availableModels")
    current: str | None = Field(default=None, alias="currentModelId")


@dataclass(frozen=True)
class ModelOffer:
    """An agent's choice of models."""

    names: dict[str, str]
    """The name that people see, by id."""
    current: str | None
    option: str | None
    """The configuration option that holds the model. None for an agent that takes `session/set_model`."""

    def find(self, model: str) -> str | None:
        """Return the id of a model that is given by id or by name, with or without a provider."""
        for spelling in (model, model.partition("/")[2]):
            if spelling in self.names:
                return spelling
            for model_id, name in self.names.items():
                if spelling and spelling.lower() in (model_id.lower(), name.lower()):
                    return model_id
        return None

    def request(self, session: str, model_id: str) -> tuple[str, dict[str, Any]]:
        """Return the method and the parameters that choose a model."""
        if not self.option:
            return "session/set_model", {"sessionId": session, "modelId": model_id}
        parameters = {"sessionId": session, "configId": self.option, "value": model_id}
        return AGENT_METHODS["session_set_config_option"], parameters


def offer_in(session: schema.LoadSessionResponse, listed: object) -> ModelOffer | None:
    """Return the offer among a session's options, or else in its older `models`. None if it makes none."""
    for option in session.config_options or []:
        if isinstance(option, schema.SessionConfigOptionSelect) and "model" in (option.category, option.id):
            return ModelOffer(_names_in(option), option.current_value, option.id)
    try:
        models = _ListedModels.model_validate(listed)
    except ValueError:
        return None
    if not models.available:
        return None
    return ModelOffer({model.id: model.name for model in models.available}, models.current, None)


def _names_in(option: schema.SessionConfigOptionSelect) -> dict[str, str]:
    names: dict[str, str] = {}
    for entry in option.options:
        choices = entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]
        names |= {choice.value: choice.name for choice in choices}
    return names
