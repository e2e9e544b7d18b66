"""Review comments: which of them become work, and what epcv replies to each."""

import re
from collections.abc import Callable, Iterator, Sequence

from epcv.change.decisions import order_planning
from epcv.change.pull_request import Author, Comment, Discussion
from epcv.change.replies import ReviewPlannerReply
from epcv.change.report import join_blocks, paragraph
from epcv.change.state import PlanOrder, ReviewComment, State
from epcv.change.status import Status
from epcv.formats.markup.prose import prose
from epcv.text import clip, fenced, inline, one_line, plain, with_code
from epcv.workspace.masking import mask

MOST_COMMENTS = 30
"""For one plan. The others wait for the next."""
_MARKER = re.compile(r"^<!-- epcv answers ([\w-]+) -->\s*\Z", re.MULTILINE)

Trust = Callable[[Author], bool]


def answered_in(comment: Comment) -> str | None:
    """Return the id of the comment that this one is epcv's reply to, if it is a reply of epcv's."""
    match = _MARKER.search(comment.text)
    return match[1] if match else None


def new_comments(discussions: Sequence[Discussion], state: State, is_trusted: Trust) -> dict[str, ReviewComment]:
    """Return, by id, the comments of trusted authors that no planner has seen and that have no reply."""
    answered = _answered(discussions, is_trusted)
    found = {}
    for discussion in discussions:
        if discussion.is_resolved:
            continue
        trusted = [comment for comment in discussion.comments if is_trusted(comment.author)]
        for position, comment in enumerate(trusted):
            is_known = comment.id in state.comments or comment.id in answered
            if comment.text.strip() and not is_known and not answered_in(comment):
                found[comment.id] = _for_the_planner(discussion, comment, trusted[:position])
    return dict(list(found.items())[:MOST_COMMENTS])


def _for_the_planner(discussion: Discussion, comment: Comment, earlier: Sequence[Comment]) -> ReviewComment:
    place = discussion.path
    if place and discussion.line:
        place = f"{place}:{discussion.line}"
    thread = "\n\n".join(f"{item.author.login}: {_MARKER.sub('', item.text).strip()}" for item in earlier)
    return ReviewComment(
        author=one_line(comment.author.login),
        place=one_line(place, 400),
        text=_bounded(comment.text, 4000),
        # A hunk ends at the line that the comment is on.
        lines=_bounded("\n".join(discussion.excerpt.splitlines()[-15:]), 1500),
        thread=_bounded(thread, 3000),
    )


def _bounded(text: str, limit: int) -> str:
    return clip(mask(plain(text)).strip(), limit)


def order_answers(state: State, comments: dict[str, ReviewComment]) -> None:
    """Ask the planner what to do about these comments."""
    state.comments.update(comments)
    phase = max((record.phase for record in state.tasks.values()), default=1)
    order_planning(state, PlanOrder(scope="amendment", phase=phase, keep=list(state.tasks), comments=list(comments)))


def note_answers(state: State, order: PlanOrder, reply: ReviewPlannerReply) -> None:
    """Record what the planner means to do about each comment, and give each task the comments that led to it."""
    answers = {answer.comment: answer for answer in reply.replies}
    for number, comment_id in enumerate(order.comments, 1):
        comment = state.comments[comment_id]
        answer = answers.get(number)
        comment.tasks = answer.tasks if answer else [task.id for task in reply.tasks]
        comment.is_assumed = not answer and len(order.comments) > 1
        comment.reply = answer.text if answer else ""
        for task_id in comment.tasks:
            record = state.tasks[task_id]
            record.asked_for = [*record.asked_for, f"{comment.heading}:\n{comment.text}"]


def describe_answers(state: State) -> Iterator[str]:
    """Yield blocks of Markdown for the plan gate: each comment, and what is to be done about it and posted."""
    order = state.planning.order if state.planning else None
    if not order or not order.comments:
        return
    yield "## Review comments, and the replies that approval allows"
    for comment_id in order.comments:
        comment = state.comments[comment_id]
        yield f"**{inline(comment.heading, 500)}**"
        yield fenced(comment.text)
        if comment.tasks:
            yield f"For task {inline(', '.join(comment.tasks))}. The reply will name the commit and its evidence."
        if comment.is_assumed:
            yield "The planner has not said which of these tasks meets it, so its thread will stay open."
        if comment.reply:
            yield f"Reply: {with_code(comment.reply, 4000)}"


def replies_due(
    discussions: Sequence[Discussion], status: Status, is_trusted: Trust, *, is_pushed: bool
) -> Iterator[tuple[Discussion, str, str]]:
    """Yield each reply that can be posted now and has not been: its discussion, the comment's id, and its text."""
    posted = _answered(discussions, is_trusted)
    for discussion in discussions:
        for comment in discussion.comments:
            known = status.state.comments.get(comment.id)
            if known and not known.is_posted and comment.id not in posted and _has_ended(known, status, is_pushed):
                yield discussion, comment.id, _reply(known, status)


def note_posted(state: State, comment_ids: Sequence[str]) -> None:
    for comment_id in comment_ids:
        state.comments[comment_id].is_posted = True


def _answered(discussions: Sequence[Discussion], is_trusted: Trust) -> set[str]:
    """Return the ids of the comments that have a reply of epcv's. A stranger's imitation of one does not count."""
    found = set()
    for discussion in discussions:
        for comment in discussion.comments:
            answered = answered_in(comment)
            # In a workflow, epcv posts as a bot that is no collaborator.
            if answered and (comment.author.is_bot or is_trusted(comment.author)):
                found.add(answered)
    return found


def marker(comment_id: str) -> str:
    """Return the last line of a reply, by which epcv knows that it has been posted."""
    return f"<!-- epcv answers {comment_id} -->"


def is_fixed(discussion: Discussion, state: State) -> bool:
    """Return whether the last thing that anybody but epcv said in a thread has been done, in a commit."""
    by_people = [comment for comment in discussion.comments if not answered_in(comment)]
    known = state.comments.get(by_people[-1].id) if by_people else None
    if not known or known.declined or known.is_assumed or not known.tasks:
        return False
    return all(task_id in state.tasks and state.tasks[task_id].landed for task_id in known.tasks)


def _has_ended(comment: ReviewComment, status: Status, is_pushed: bool) -> bool:
    """Return whether it is known what has become of a comment, and a reader could find any commit for it."""
    tasks = [status.state.tasks[task_id] for task_id in comment.tasks if task_id in status.state.tasks]
    if any(task.status in ("pending", "running") for task in tasks):
        return False
    return is_pushed or not any(task.landed for task in tasks)


def _reply(comment: ReviewComment, status: Status) -> str:
    blocks = [f"> {inline(comment.heading, 500)}: {inline(comment.text, 200)}"]
    if comment.declined:
        return join_blocks([*blocks, "Left as it is: the person who runs epcv turned down its plan for this."])
    blocks.append(prose(clip(comment.reply, 4000)))
    if comment.is_assumed:
        blocks.append("This was planned for the review as a whole. Please see whether it meets your comment.")
    for task_id in comment.tasks:
        blocks += _outcome_of(task_id, status)
    return join_blocks(blocks)


def _outcome_of(task_id: str, status: Status) -> list[str]:
    """Say what became of a task: its commit and the verifier's evidence, or why it was left."""
    record = status.state.tasks.get(task_id)
    if not record:
        return [f"Left as it is: task {inline(task_id)} was taken out of the plan."]
    commit = status.commit(task_id)
    if record.status != "done" or not commit:
        return [f"No commit for {inline(record.title)}: {with_code(record.reason or 'a person marked it done', 500)}."]
    items = []
    if record.verdict:
        criteria = dict(enumerate(record.criteria, 1))
        for judged in record.verdict.criteria:
            items.append(f"- {paragraph(criteria.get(judged.number, ''), 300)} ({with_code(judged.evidence, 500)})")
    items += [f"- Warning: {with_code(warning, 500)}" for warning in record.warnings]
    return [f"Done in {commit}: {inline(record.title)}. The checks pass, and a verifier found:", "\n".join(items)]
