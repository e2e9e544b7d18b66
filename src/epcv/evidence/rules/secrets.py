"""Rule: no added line holds a secret. A finding names the place and a fingerprint, never the secret."""

import hashlib

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.places import Place
from epcv.evidence.ruling import Ruling
from epcv.evidence.secret_shapes import find_secrets
from epcv.paths import matches


def secrets(attempt: Attempt) -> Ruling:
    """Fail for a secret in an added line, unless its file or its fingerprint is allowed."""
    places = _new_secrets(attempt)
    ruling = Ruling()
    for found in attempt.one_finding_each(list(places)):
        ruling.fail(
            f"What looks like a secret was added at {listing(map(str, found))}. Read it from the environment, or use "
            "an obvious placeholder. Only a person can allow it, with `secrets` under [allow] in epcv.toml.",
            [f"{place}: {places[place]}" for place in found],
            path=found[0].path,
            line=found[0].line,
        )
    if not places:
        ruling.say("None were found in the added lines.")
    if attempt.unread:
        ruling.not_examined(f"Not examined, because of its size: {listing(attempt.unread)}.")
    return ruling


def _new_secrets(attempt: Attempt) -> dict[Place, str]:
    """Return a description of the first new secret on each line."""
    allowed = attempt.settings.allow.secrets
    removed = "\n".join(lines.removed_text for lines in attempt.lines.values())
    places: dict[Place, str] = {}
    for path, lines in attempt.lines.items():
        if matches(allowed, path):
            continue
        for secret in find_secrets(path, lines.added, in_test=attempt.belongs_to_tests(path)):
            fingerprint = hashlib.sha256(secret.value.encode(errors="replace")).hexdigest()[:12]
            # One that was only moved, or whose line was only reformatted, is not this task's doing.
            if fingerprint not in allowed and secret.value not in removed:
                places.setdefault(Place(path, secret.line), f"{secret.kind}, fingerprint {fingerprint}")
    return places
