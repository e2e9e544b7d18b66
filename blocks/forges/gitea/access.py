"""Who may push to a Gitea repository. Only its administrators may ask that directly."""

from urllib.parse import quote

from epcv.blocks.service import Api, Rejected, Shape

_WRITING = ("write", "admin", "owner")


class _Permission(Shape):
    permission: str


class _User(Shape):
    login: str


class _Team(Shape):
    id: int
    permission: str = ""
    units_map: dict[str, str] | None = None

    @property
    def may_write(self) -> bool:
        if self.permission in ("admin", "owner"):
            return True
        return (self.units_map or {}).get("repo.code") in _WRITING


def may_write(api: Api, repo: str, login: str) -> bool:
    """Return whether this person may push. Where the token cannot find out, the answer is no."""
    if _has_permission(api, repo, login):
        return True
    if all(user.login != login for user in api.get(f"{repo}/assignees", list[_User])):
        return False
    # Besides writers, the assignees include the members of any team that may read pull requests.
    try:
        teams = api.get(f"{repo}/teams", list[_Team])
    except Rejected as error:
        # A person's repository has no teams, and answers 405.
        return error.status == 405
    if all(team.may_write for team in teams):
        return True
    return any(_is_member(api, team, login) for team in teams if team.may_write)


def _has_permission(api: Api, repo: str, login: str) -> bool:
    """Ask directly. A no is not final: it is also the answer for a team that may write the code but not all else."""
    try:
        found = api.get(f"{repo}/collaborators/{quote(login, safe='')}/permission", _Permission)
    except Rejected as error:
        if error.status not in (403, 404):
            raise
        return False
    return found.permission in _WRITING


def _is_member(api: Api, team: _Team, login: str) -> bool:
    try:
        api.get(f"/teams/{team.id}/members/{quote(login, safe='')}", _User)
    except Rejected:
        return False
    return True
