"""What the settings make of a rule's concerns: they stand, become warnings, or are excused."""

from epcv.config.evidence import ConcernKind, EvidenceSettings
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matches


def apply_settings(ruling: Ruling, kind: ConcernKind, settings: EvidenceSettings) -> None:
    """Drop the concerns and notes that `[allow]` excuses, and make the other concerns warnings if that is set."""
    patterns = settings.allow.paths_for(kind)
    # Without this concern, a coder could rewrite any test that is in its way by declaring it.
    only_warns = settings.concerns_as_warnings and kind != "changed_tests"
    kept = []
    excused = set()
    for finding in ruling.findings:
        if finding.level in ("concern", "note") and matches(patterns, finding.path):
            excused.add(finding.path)
        elif finding.level == "concern" and only_warns:
            kept.append(finding.model_copy(update={"level": "warning"}))
        else:
            kept.append(finding)
    ruling.findings = kept
    if excused:
        ruling.say(f"Excused by `{kind}` under [allow]: {listing(excused)}.")
