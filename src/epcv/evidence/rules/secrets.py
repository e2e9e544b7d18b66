"""Rule: no added line holds a secret. A finding names the place and a fingerprint, never the secret."""

import hashlib

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.ruling import Ruling
from epcv.evidence.secret_shapes import find_secrets
from epcv.paths import matches


def secrets(attempt: Attempt) -> Ruling:
    allowed = attempt.settings.allow.secrets
    found = [
        (path, secret)
        for path, lines in attempt.lines.items()
        if not matches(allowed, path)
        for secret in find_secrets(path, lines.added, in_test=attempt.kind(path) is not None)
    ]
    # One that was only moved, or whose line was only reformatted, is not this task's doing.
    removed = "\n".join(line for lines in attempt.lines.values() for line in lines.removed) if found else ""
    places: dict[str, str] = {}
    for path, secret in found:
        fingerprint = hashlib.sha256(secret.value.encode(errors="replace")).hexdigest()[:12]
        if fingerprint not in allowed and secret.value not in removed:
            places.setdefault(f"{path}:{secret.line}", f"{secret.kind}, fingerprint {fingerprint}")
    if not places:
        return Ruling("None were found in the added lines.")
    return Ruling().fail(
        f"What looks like a secret was added at {listing(list(places))}. Read it from the environment, or use an "
        "obvious placeholder. Only a person can allow it, with `secrets` under [allow] in epcv.toml.",
        [f"{place}: {what}" for place, what in places.items()],
    )
