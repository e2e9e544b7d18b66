"""What is known about programs: which are checks, which must never be one, and which only start another."""

import re
from typing import Literal, NamedTuple

from epcv.project.survey import Purpose

Home = Literal["python", "node", "toolchain", "system"]
"""Where a program comes from. A toolchain, such as Go's, is taken to be installed."""

REWRITES = "it rewrites files"
NEVER_ENDS = "it watches, serves or waits for a person"
INSTALLS = "it installs packages"
PUBLISHES = "it publishes or deploys"
NEEDS_SERVICES = "it needs services or the network"


class Tool(NamedTuple):
    """A program that can serve as a check."""

    name: str
    purpose: Purpose
    home: Home
    pattern: str = ""
    """How its command begins, if that is not just its name."""
    package: str = ""
    """What installs it, if that is not named as the program is."""
    includes: tuple[str, ...] = ()
    """Tools that add nothing once this one runs."""


def _plain(purpose: Purpose, home: Home, names: str) -> list[Tool]:
    return [Tool(name, purpose, home) for name in names.split(", ")]


TOOLS = (
    Tool("pytest", "test", "python", r"pytest|py\.test", includes=("unittest", "django test")),
    Tool("unittest", "test", "python", includes=("pytest",)),
    Tool("django test", "test", "python", r"(\S*/)?manage\.py test|django(-admin)? test", "django", ("pytest",)),
    Tool("ruff format", "format", "python"),
    Tool("ruff check", "lint", "python", r"ruff(?! (format|clean|version|--version))"),
    *_plain("format", "python", "black, isort"),
    *_plain("lint", "python", "flake8, pylint, pycodestyle, pydocstyle, pyflakes, bandit, codespell, vulture, deptry"),
    *_plain("lint", "python", "yamllint, doc8, zizmor"),
    Tool("lint-imports", "lint", "python", package="import-linter"),
    *_plain("types", "python", "mypy, pyright, basedpyright, pytype, ty check, pyrefly check"),
    Tool("sphinx doctest", "docs", "python", r"sphinx(-build)? .*-[bM] ?doctest", "sphinx"),
    Tool("sphinx", "docs", "python", r"sphinx(-build)?(?!.* (linkcheck|help)\b)", "sphinx"),
    *_plain("docs", "python", "mkdocs build, zensical build"),
    Tool("playwright", "test", "node", r"playwright test", "@playwright/test"),
    Tool("node --test", "test", "toolchain", r"(node|tsx)( \S+)* --test|(bun|deno) test"),
    *_plain("test", "node", "jest, vitest, mocha, ava, tap, uvu, jasmine, cypress run, karma start, ng test"),
    *_plain("test", "node", "react-scripts test, craco test"),
    Tool("biome format", "format", "node", package="@biomejs/biome"),
    Tool("biome lint", "lint", "node", package="@biomejs/biome"),
    Tool("biome check", "lint", "node", r"biome (check|ci)", "@biomejs/biome", ("biome lint", "biome format")),
    *_plain("format", "node", "prettier, oxfmt, dprint check"),
    *_plain("lint", "node", "eslint, oxlint, xo, standard, stylelint, knip, publint, markdownlint, cspell, next lint"),
    Tool("attw", "build", "node", package="@arethetypeswrong/cli"),
    Tool("tsc", "types", "node", package="typescript"),
    *_plain("types", "node", "vue-tsc, svelte-check, tsd, tsgo, astro check"),
    *_plain("build", "node", "vite build, next build, nuxt build, astro build, ng build, react-scripts build"),
    *_plain("build", "node", "tsup, tsdown, unbuild, rollup, webpack, esbuild"),
    *_plain("docs", "node", "typedoc, vitepress build, docusaurus build"),
    Tool("go test", "test", "toolchain", includes=("go build",)),
    Tool("go test", "test", "system", r"gotestsum|richgo test", includes=("go build",)),
    Tool("go vet", "lint", "toolchain"),
    Tool("go build", "build", "toolchain"),
    Tool("gofmt", "format", "toolchain", r"(test|\[+) -z .*gofmt (-s )?-l.*"),
    Tool("golangci-lint", "lint", "system", r"golangci-lint run", includes=("go vet",)),
    *_plain("lint", "system", "staticcheck, shellcheck, actionlint, typos, hadolint"),
    Tool("cargo test", "test", "toolchain", includes=("cargo build",)),
    Tool("cargo test", "test", "system", r"cargo nextest run", "cargo-nextest", ("cargo build",)),
    Tool("cargo clippy", "lint", "toolchain"),
    Tool("cargo fmt", "format", "toolchain"),
    Tool("cargo build", "build", "toolchain", r"cargo (build|check)"),
    Tool("cargo doc", "docs", "toolchain"),
    Tool("mdbook build", "docs", "system"),
    Tool("maven", "test", "toolchain", r"mvnw?( \S+)* (test|verify)"),
    Tool("gradle", "test", "toolchain", r"gradlew?( \S+)* (test|check|build)"),
    *_plain("test", "toolchain", "dotnet test, mix test, swift test, ctest"),
    Tool("rspec", "test", "toolchain", r"bundle exec (rspec|rake test)"),
    Tool("rubocop", "lint", "toolchain", r"bundle exec rubocop"),
)

_WATCH_FLAGS = (
    r"--watch(All)?(?!=false| false)|--ui|--open|--serve|--looponfail|nodemon|watchexec|ptw|(cargo|vitest) watch"
)
_WRITE_FLAGS = r"--fix(-only)?|--write|--apply|--in-place|--autocorrect|--update-?[sS]napshots?|--snapshot-update"
UNFIT_FOR_A_CHECK = re.compile(rf"(?<![\w-])({_WATCH_FLAGS}|{_WRITE_FLAGS}|cypress open)(?![\w-])")
"""Words with which a command of any program never ends, or changes files."""

FLAWS = (
    (REWRITES, r"(ruff format(?!.* --diff)|black|isort(?!.* -c\b)|cargo fmt|oxfmt)(?!.* --check)"),
    (REWRITES, r"(prettier|gofmt|gofumpt|goimports|codespell|typos|shfmt)( .*)? -w|(jest|vitest)( .*)? (-u|--update)"),
    (REWRITES, r"go (fmt|mod tidy|generate)|sed -i\S*|pyupgrade|autoflake|cargo (fix|update)|pre-commit autoupdate"),
    (REWRITES, r"git (commit|add|checkout|reset|clean|stash|apply)"),
    (NEVER_ENDS, r"(tsc|mocha|vitest|ava|rollup|webpack|vite)( .*)? -w|vite$|(xdg-)?open|sphinx-autobuild"),
    (NEVER_ENDS, r"(ng test|karma start)(?!.*(--watch[= ]false|--no-watch|--single-run))"),
    (NEVER_ENDS, r"(mkdocs|vite|vitest|next|nuxt|astro|webpack|mdbook|docsify\S*) (serve|dev|preview|start)"),
    (
        PUBLISHES,
        r"git( \S+)* (push|tag)|gh release|aws|gcloud|kubectl|helm|terraform|ssh|scp|vercel|netlify|wrangler|firebase",
    ),
    (PUBLISHES, r"mkdocs gh-deploy|gh-pages|ghp-import|mike|rsync|codecov|coveralls|docker push|goreleaser|np"),
    (PUBLISHES, r"(mvnw?|gradlew?)( \S+)* \S*(deploy|publish|release)\S*"),
    (NEEDS_SERVICES, r"playwright test|cypress run|docker(-compose)?|podman|gh|curl|wget|psql|(npm|pnpm|yarn) audit"),
    ("it only makes or inspects a package", r"build|pyproject-build|(uv|poetry|pdm|hatch) build|twine check"),
    ("it is for another platform or toolchain", r"cargo( .*)? (\+\S+|--target([= ]\S+)?|-Z\S*)|cargo miri|cross"),
    ("it is a benchmark or a fuzzer", r"(go test|pytest)( .*)? (-fuzz|-bench|--codspeed|--benchmark-only)\S*"),
    (INSTALLS, r"(pip3?|pipx|uv pip|uv tool|poetry|pdm|pipenv|cargo|go|gem|bundle|brew|playwright) (un)?install"),
    (INSTALLS, r"(npm|pnpm|yarn|bun) (-\S+ )*(install|i|ci|add)|yarn( --\S+)*$|(uv|pdm) (sync|lock|venv|python)"),
    (INSTALLS, r"go (get|mod download)|sudo|apt(-get)?|apk|rustup|corepack|conda|venv|pre-commit install"),
    ("it would reject the plan files that epcv commits", r"check-manifest"),
)
"""Why a command that begins so is no check."""

PUBLISHING_WORD = re.compile(r"(?<![-\w])[\w-]*?(?<!--)(deploy|publish|upload|release)(?![a-z])")
WATCHES_OUTSIDE_CI = re.compile(r"(vitest(?!.* (--)?run\b)|(react-scripts|craco) test)\b")
HOUSEKEEPING = re.compile(
    r"(echo|printf|true|false|:|exit|set|test|\[.*|ls|cat|pwd|mkdir|rm|cp|mv|touch|chmod|ln|tee|find|grep|sed|awk|tr|cut"
    r"|head|tail|sort|sleep|source|\.|which|command|env|tar|unzip|git|jq|shx|rimraf|del-cli|coverage|go (clean|env)"
    r"|(poetry|npm|pnpm|yarn) (config|env|store|cache|version)|pip3? \w+|\S+ (--version|-V|version))( |$)"
)
"""Commands that neither check anything nor do harm."""

PYTHON = r"python[\d.]*|py"
LAUNCHERS = {
    "environment": r"(uv|poetry|pdm|pipenv|rye) run|(npm|pnpm|yarn) exec|npx|bunx|bun x",
    "download": r"uvx|uv tool run|pipx run|(pnpm|yarn) dlx",
    "wrapper": r"time|exec|env|cross-env|c8|nyc|xvfb-run|coverage run",
}
"""Programs that start another: from the project's environment, from a download, or as it is."""
LAUNCHER_OPTIONS = {
    *("--group", "--only-group", "--extra", "--with", "--python", "-p", "--from", "--spec", "--package"),
    *("--source", "--rcfile", "--omit", "--include", "--env-file", "--reporter", "-W", "-X"),
}
"""Their options that take a value."""

DEFAULT_SETTINGS = {"tsconfig.json", "pyproject.toml", "setup.cfg", "tox.ini", "Cargo.toml"}
"""Files that a tool reads whether or not it is told to."""

TASK_NAMES: dict[Purpose, tuple[str, ...]] = {
    "test": ("test", "tests", "test:ci", "test:run", "test:unit", "check"),
    "lint": ("lint", "lint:check", "lint:ci", "style", "linting", "flake8"),
    "format": ("format:check", "format-check", "fmt:check", "fmt-check", "check-format", "format", "fmt"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "types", "tsc", "typing", "type", "mypy"),
    "build": ("build",),
    "docs": ("docs", "doc", "docs:build", "build:docs", "docs-build", "build-docs"),
}
"""What projects usually call the task for each purpose, the likeliest first."""


def tool_for(line: str) -> Tool | None:
    """Return the tool that a command runs. `line` begins with the program's bare name."""
    if re.search(r" (--version|--help)$", line):
        return None
    return next((tool for tool in TOOLS if re.match(rf"({tool.pattern or tool.name})( |$)", line, re.DOTALL)), None)


def flaw_of_flags(line: str) -> str:
    """Return why a command's flags keep it from being a check, whatever its program, or ""."""
    unfit = UNFIT_FOR_A_CHECK.search(line)
    if not unfit:
        return ""
    return REWRITES if re.fullmatch(_WRITE_FLAGS, unfit[0]) else NEVER_ENDS


def flaw_of(line: str) -> str:
    """Return why a command must not be a check, or ""."""
    if re.match(r"echo |printf ", line):
        return ""
    if flaw := flaw_of_flags(line):
        return flaw
    for flaw, pattern in FLAWS:
        if re.match(rf"({pattern})( |$)", line):
            return flaw
    if not tool_for(line) and not HOUSEKEEPING.match(line) and PUBLISHING_WORD.search(line):
        return PUBLISHES
    return ""
