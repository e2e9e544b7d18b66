"""Every kind of CI file that is read."""

from epcv.project.ci import github, gitlab
from epcv.project.steps import Step
from epcv.project.survey import Folder

_NOT_READ = (
    ".circleci/config.yml",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Taskfile.yml",
)


def read(root: Folder) -> tuple[list[Step], dict[str, str]]:
    """Return the commands that CI runs, and each file that could not be read with the reason."""
    steps = []
    unread = {file: "epcv does not read this kind of file" for file in _NOT_READ if root.has(file)}
    for system in (github, gitlab):
        for file in system.files(root):
            if not system.has_jobs(root, file):
                unread[file] = "it is not valid YAML, or has no jobs"
            for script in system.scripts(root, file):
                steps += script.steps(root)
    return steps, unread
