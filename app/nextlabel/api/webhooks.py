from nextlabel.api.routing import PageQuery, PathId, Service, each_as, for_managers, make_router
from nextlabel.db.tables import Webhook
from nextlabel.schemas.common import Page
from nextlabel.schemas.webhooks import WebhookCreate, WebhookCreated, WebhookRead
from nextlabel.services import webhooks
from nextlabel.services.rows import get, page

router = make_router("webhooks")


@router.post("/projects/{project_id}/webhooks", status_code=201)
@for_managers
def create_webhook(project_id: PathId, request: WebhookCreate, backend: Service) -> WebhookCreated:
    """Each delivery is a job of the kind `deliver`."""
    with backend.write() as session:
        return WebhookCreated.model_validate(webhooks.create_webhook(session, project_id, request))


@router.get("/projects/{project_id}/webhooks")
@for_managers
def list_webhooks(project_id: PathId, paging: PageQuery, backend: Service) -> Page[WebhookRead]:
    with backend.read() as session:
        return page(session, Webhook, paging, each_as(WebhookRead), project_id=project_id)


@router.delete("/webhooks/{webhook_id}", status_code=204)
@for_managers
def delete_webhook(webhook_id: PathId, backend: Service) -> None:
    with backend.write() as session:
        session.delete(get(session, Webhook, webhook_id))
