"""What a GitHub branch demands of a merge, by rulesets and by the older branch protection."""

from contextlib import suppress
from urllib.parse import quote

from pydantic import Field

from epcv.blocks.service import Api, Rejected, Shape


class _Check(Shape):
    context: str


class _Parameters(Shape):
    required_status_checks: list[_Check] = Field(default=[])
    allowed_merge_methods: list[str] | None = None


class _Rule(Shape):
    type: str
    parameters: _Parameters = Field(default_factory=_Parameters)


class _Required(Shape):
    enforcement_level: str = ""
    contexts: list[str] = Field(default=[])


class _Protection(Shape):
    required_status_checks: _Required = Field(default_factory=_Required)


class _Branch(Shape):
    protection: _Protection = Field(default_factory=_Protection)


class _Repository(Shape):
    # Some tokens are not shown these.
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True


def required_checks(api: Api, repo: str, branch: str) -> list[str]:
    """Return the names of the checks that must pass, as far as the token may see them."""
    names = [check.context for rule in _rules(api, repo, branch) for check in rule.parameters.required_status_checks]
    with suppress(Rejected):
        required = api.get(f"{repo}/branches/{quote(branch)}", _Branch).protection.required_status_checks
        if required.enforcement_level != "off":
            names += required.contexts
    return names


def merge_method(api: Api, repo: str, branch: str) -> str:
    """Return a way to merge that is allowed. A merge commit comes first, since it keeps the verified commits."""
    settings = api.get(repo, _Repository)
    offered = {
        "merge": settings.allow_merge_commit,
        "squash": settings.allow_squash_merge,
        "rebase": settings.allow_rebase_merge,
    }
    methods = [method for method, allowed in offered.items() if allowed]
    for rule in _rules(api, repo, branch):
        if rule.type == "required_linear_history":
            methods = [method for method in methods if method != "merge"]
        if rule.parameters.allowed_merge_methods:
            methods = [method for method in methods if method in rule.parameters.allowed_merge_methods]
    return methods[0] if methods else "merge"


def _rules(api: Api, repo: str, branch: str) -> list[_Rule]:
    try:
        return api.pages(f"{repo}/rules/branches/{quote(branch)}", list[_Rule])
    except Rejected:
        # Older servers have no rulesets, and nor do private repositories on the free plan.
        return []
