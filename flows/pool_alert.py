"""The notice that a pool has no worker left. A Prefect automation sends it, since no process of epcv's is there to."""

import itertools
import json
from collections.abc import Callable, Iterator
from uuid import UUID

from prefect.blocks.webhook import Webhook
from prefect.events.actions import CallWebhook, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import ObjectNotFound
from prefect.types import SecretDict
from pydantic import SecretStr

from epcv.blocks.notify import Notice
from epcv.blocks.repository import Repository
from epcv.config.team import TeamSettings
from epcv.errors import ConfigError
from epcv.flows.client import Server

_Action = CallWebhook | SendNotification


class PoolAlert:
    """One repository's automation, and the Webhook blocks that it needs for the URLs in `team.notify`."""

    def __init__(self, server: Server, name: str, repository: Repository, pool: str) -> None:
        self._server = server
        self._name = name
        self._repository = repository
        self._pool = pool
        self._unused_block_names: Iterator[str] = (f"epcv-{name}-notify-{number}" for number in itertools.count(1))
        self._notice = Notice(
            "failure",
            f"{name}: The pool {pool} has no worker",
            f"No run starts, and no night, until it has one. Start one with: epcv worker --pool {pool}",
            server.connection.page_url(f"work-pools/work-pool/{pool}"),
            name,
        )

    def save(self, team: TeamSettings, warn: Callable[[str], None]) -> None:
        """Replace the automation with one for these settings. If nobody is to be told, only remove it."""
        targets = team.notify if "failure" in team.notify_on else []
        actions = []
        for target in targets:
            try:
                actions.append(self._action(target))
            except ConfigError as error:
                warn(f"{target} will not be told if the pool loses its last worker. {error}")
        self._replace_automation(actions)
        self._delete_unused_blocks()

    def _action(self, target: str) -> _Action:
        if target.startswith("$"):
            return self._post_to(self._stored_url(target[1:]))
        if "://" in target:
            return self._post_to(target)
        return self._send_through_block(target)

    def _stored_url(self, variable: str) -> str:
        """Return the URL in one of the repository's secrets. The server has no worker's environment."""
        secret = self._repository.secrets.get(variable)
        if not secret:
            raise ConfigError(f"Store it with: epcv deploy --secret {variable}")
        with_one_secret = Repository(url=self._repository.url, secrets={variable: secret})
        return with_one_secret.secret_values()[variable]

    def _post_to(self, url: str) -> CallWebhook:
        webhook = Webhook(url=SecretStr(url), headers=SecretDict({"Content-Type": "application/json"}))
        block_id = webhook.save(next(self._unused_block_names), overwrite=True)
        assert isinstance(block_id, UUID)
        return self._call(block_id)

    def _call(self, block_id: UUID) -> CallWebhook:
        return CallWebhook(block_document_id=block_id, payload=json.dumps(self._notice.as_json()))

    def _send_through_block(self, target: str) -> _Action:
        kind, _, name = target.partition("/")
        with self._server.client() as client:
            try:
                block = client.read_block_document_by_name(name, kind, include_secrets=False)
            except ObjectNotFound as error:
                raise ConfigError("This Prefect server has no such block. Make it, and deploy again.") from error
        if kind == Webhook.get_block_type_slug():
            return self._call(block.id)
        if not block.block_schema or "notify" not in block.block_schema.capabilities:
            raise ConfigError("It is neither a notification block nor a Webhook.")
        return SendNotification(block_document_id=block.id, subject=self._notice.subject, body=self._notice.text)

    def _replace_automation(self, actions: list[_Action]) -> None:
        """Make the new automation, and then delete the earlier one. If a person turned that off, this one is off."""
        name = f"epcv-{self._name}-no-worker"
        pool = {"prefect.resource.id": "prefect.work-pool.*", "prefect.resource.name": self._pool}
        trigger = EventTrigger(expect={"prefect.work-pool.not-ready"}, match=ResourceSpecification.model_validate(pool))
        with self._server.client() as client:
            earlier = client.read_automations_by_name(name)
            if actions:
                automation = AutomationCore(
                    name=name,
                    description="Tells [team] notify when the pool has no worker left. Each epcv deploy replaces it.",
                    enabled=all(found.enabled for found in earlier),
                    trigger=trigger,
                    actions=[*actions],
                )
                client.create_automation(automation)
            for found in earlier:
                client.delete_automation(found.id)

    def _delete_unused_blocks(self) -> None:
        """Delete the Webhook blocks of URLs that are no longer listed."""
        with self._server.client() as client:
            for name in self._unused_block_names:
                try:
                    block = client.read_block_document_by_name(name, Webhook.get_block_type_slug())
                except ObjectNotFound:
                    return
                client.delete_block_document(block.id)
