"""Whether a provider has retired a model or is going to, according to pydantic-ai's model profiles."""

from dataclasses import dataclass
from datetime import date

from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.api.providers import is_installed


@dataclass(frozen=True)
class Retirement:
    """What to tell the user about a model's retirement, and whether calls to it fail already."""

    message: str
    calls_fail: bool


def retirement_of(endpoint: Endpoint) -> Retirement | None:
    """Describe the retirement of the endpoint's model, or return None if none is announced."""
    if not is_installed(endpoint.provider):
        return None
    # pydantic-ai and the providers' libraries take seconds to import.
    from pydantic_ai.models import infer_model_profile

    deprecation = infer_model_profile(f"{endpoint.provider}:{endpoint.model}").get("deprecation")
    if not deprecation:
        return None

    day = deprecation.retirement_date
    retired = day is not None and day <= date.today()
    if retired:
        sentences = [f"The model {endpoint.model} was retired on {day}."]
    elif day:
        sentences = [f"The model {endpoint.model} will be retired on {day}."]
    else:
        sentences = [f"The model {endpoint.model} will be retired."]

    calls_fail = retired
    if retired and not endpoint.is_providers_own:
        calls_fail = False
        sentences.append("The server that you name may still have it.")
    elif retired and deprecation.rerouted_to:
        calls_fail = False
        sentences.append(f"{deprecation.rerouted_to} answers in its place.")

    if deprecation.replacement:
        successor = f"{endpoint.provider}/{deprecation.replacement}"
        sentences.append(f'Replace it with its successor, "{successor}", in epcv.toml or the role file.')
    else:
        sentences.append("Name another in epcv.toml or the role file.")
    sentences.append(f"See {deprecation.source_url}")
    return Retirement(" ".join(sentences), calls_fail)
