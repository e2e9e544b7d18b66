"""Rule: no added line holds a secret. A finding names the place and a fingerprint, never the secret."""

import hashlib

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.evidence.secret_shapes import find_secrets
from epcv.paths import matches


def secrets(attempt: Attempt) -> Ruling:
    """Fail for a secret in an added line, unless its file or its fingerprint is allowed."""
    places = _new_secrets(attempt)
    if not places:
        return Ruling("None were found in the added lines.")
    return Ruling().fail(
        f"What looks like a secret was added at {listing(places)}. Read it from the environment, or use an "
        "obvious placeholder. Only a person can allow it, with `secrets` under [allow] in epcv.toml.",
        [f"{place}: {description}" for place, description in places.items()],
    )


def _new_secrets(attempt: Attempt) -> dict[str, str]:
    """Return a description of the first new secret at each `path:line`."""
    allowed = attempt.settings.allow.secrets
    removed = "\n".join(lines.removed_text for lines in attempt.lines.values())
    places: dict[str, str] = {}
    for path, lines in attempt.lines.items():
        if matches(allowed, path):
            continue
        for secret in find_secrets(path, lines.added, in_test=attempt.belongs_to_tests(path)):
            fingerprint = hashlib.sha256(secret.value.encode(errors="replace")).hexdigest()[:12]
            # One that was only moved, or whose line was only reformatted, is not this task's doing.
            if fingerprint not in allowed and secret.value not in removed:
                places.setdefault(f"{path}:{secret.line}", f"{secret.kind}, fingerprint {fingerprint}")
    return places
