"""Sends a notification as an HTTP POST."""

from tradewind.notify.destinations import DestinationRenderer
from tradewind.notify.guard import AddressGuard
from tradewind.notify.http import call
from tradewind.notify.notice import Notification
from tradewind.notify.outbox import Undeliverable
from tradewind.notify.payloads import json_payload, slack_payload
from tradewind.templating.outputs import TemplateError


class WebhookSender:
    def __init__(self, guard: AddressGuard, destinations: DestinationRenderer, on_cluster: bool) -> None:
        self._guard, self._destinations, self._on_cluster = guard, destinations, on_cluster

    async def send(self, notification: Notification) -> None:
        destination = notification.destination
        header_fields = {name: f"webhook.headers.{name}" for name in destination.headers}
        sources = {"webhook.url": destination.url} | {header_fields[n]: t for n, t in destination.headers.items()}
        try:
            texts = await self._destinations.render(notification, sources)
        except TemplateError as error:
            raise Undeliverable(str(error)) from None
        is_slack = destination.format == "slack"
        await call(
            self._guard,
            "POST",
            texts["webhook.url"],
            {name: texts[field] for name, field in header_fields.items()},
            subject="the webhook",
            field="webhook",
            body=slack_payload(notification, self._on_cluster) if is_slack else json_payload(notification),
            key=notification.id,
        )
