"""Checks for a Node project: its own scripts, through its own package manager."""

from epcv.project.runners.package_json import FILE, LOCKS, PACKAGE_JSON, package_manager
from epcv.project.steps import usual_tasks
from epcv.project.survey import Folder, Found, table


def detect(folder: Folder) -> Found | None:
    """Return the checks and setup of a Node project, or None if the folder is not one."""
    if not folder.has(FILE):
        return None
    package = table(folder.data(FILE))
    found = Found(usual_tasks(folder, PACKAGE_JSON))
    # A workspace's packages are installed from its root, where the lock file is.
    locks = LOCKS[package_manager(folder)]
    is_member = not folder.has(*locks) and any(above.has(*locks) for above in folder.upwards())
    if not is_member and any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces")):
        found.setup.append(_install_command(package_manager(folder), folder))
    return found


def _install_command(manager: str, folder: Folder) -> str:
    """Return the command that installs the dependencies, and leaves an existing lock file as it is."""
    locked = folder.has(*LOCKS[manager])
    if manager == "npm":
        return "npm ci" if locked else "npm install --no-package-lock"
    if not locked:
        return f"{manager} install"
    if manager == "yarn" and folder.has(".yarnrc.yml"):
        return "yarn install --immutable"
    return f"{manager} install --frozen-lockfile"
