"""The released form of what a change's texts are made from."""

from epcv.change.plan import Plan
from epcv.change.status import Status
from epcv.run.finish import text
from epcv.run.review.model import ChangedFile, Kind, Remark, Review, Work
from epcv.run.review.remarks import remarks_on


class Outcome(text.Outcome):
    def __init__(self, status: Status, plan: Plan, reference: str, files: list[str], unverified: list[str]) -> None:
        attention = [remark for remark in remarks_on(status, plan) if remark.kind is not Kind.MUTANT]
        attention += [Remark(Kind.OTHER_COMMIT, f"No verifier has judged {commit}.") for commit in unverified]
        work = Work(files=[ChangedFile(path) for path in files])
        super().__init__(Review(status, plan, work, attention=attention), plan, reference)
        vars(self).update(files=files, unverified=unverified)
