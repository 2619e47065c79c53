"""Routes for alerts. Only an admin can say where messages go, and nobody can read that back."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from collector.api.wire import NEEDS_ADMIN, Json, one, page
from collector.contract.base import One, Page
from curation.alerts.records import Alert
from curation.alerts.service import Alerts
from curation.contract.alerts import (
    AlertInfo,
    AlertMessage,
    CreatedAlert,
    NewAlert,
    SigningSecret,
    Webhook,
)


def alert_router(alerts: Alerts) -> APIRouter:
    router = APIRouter(prefix="/v1/alerts", tags=["alerts"])

    def with_secret(alert: Alert) -> Json[One[CreatedAlert]]:
        return one(CreatedAlert(**alerts.info(alert), signing_secret=alert.secret))

    @router.get("")
    def list_alerts() -> Json[Page[list[AlertInfo]]]:
        return page(list(map(alerts.info, alerts.all())))

    @router.post("", openapi_extra=NEEDS_ADMIN)
    def create_alert(body: NewAlert) -> Json[One[CreatedAlert]]:
        """It watches the spans that arrive from now on."""
        return with_secret(alerts.create(body))

    @router.get("/{alert}")
    def get_alert(alert: str) -> Json[One[AlertInfo]]:
        return one(alerts.info(alerts.get(alert)))

    @router.patch("/{alert}")
    def update_alert(
        alert: str, changes: Annotated[dict[str, Any], Body()]
    ) -> Json[One[AlertInfo]]:
        """The body holds the fields to change. The address has a route of its own."""
        try:
            return one(alerts.info(alerts.update(alert, changes)))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error

    @router.delete("/{alert}", status_code=204)
    def delete_alert(alert: str) -> None:
        alerts.delete(alert)

    @router.put("/{alert}/webhook", openapi_extra=NEEDS_ADMIN)
    def set_alert_webhook(alert: str, body: Webhook) -> Json[One[CreatedAlert]]:
        """This also replaces the signing secret."""
        return with_secret(alerts.set_webhook(alert, body))

    @router.get("/{alert}/secret", openapi_extra=NEEDS_ADMIN)
    def get_signing_secret(alert: str) -> Json[One[SigningSecret]]:
        return one({"signing_secret": alerts.get(alert).secret})

    @router.post("/{alert}/pause")
    def pause_alert(alert: str) -> Json[One[AlertInfo]]:
        return one(alerts.info(alerts.set_paused(alert, True)))

    @router.post("/{alert}/resume")
    def resume_alert(alert: str) -> Json[One[AlertInfo]]:
        return one(alerts.info(alerts.set_paused(alert, False)))

    @router.post("/{alert}/test")
    def test_alert(alert: str) -> Json[One[AlertMessage]]:
        """Sends a sample once. The reply's `status` says whether it arrived."""
        return one(alerts.test(alert))

    @router.get("/{alert}/messages")
    def list_alert_messages(
        alert: str,
        cursor: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
        limit: Annotated[int, Query(ge=1, le=100)] = 20,
    ) -> Json[Page[list[AlertMessage]]]:
        """Newest first."""
        messages, following = alerts.history(alert, cursor, limit)
        return page(messages, str(following) if following else None)

    return router
