"""Score the sources that arrived after the current model was trained."""

from collections.abc import Callable

from nextlabel.db.tables import ModelVersion
from nextlabel.formats.bundle import write_bundle
from nextlabel.formats.tiled_cloud import TiledCloud
from nextlabel.models.scoring import predict_clouds
from nextlabel.models.voxelnet import VoxelNet
from nextlabel.models.weights import load_detector
from nextlabel.services import jobs, model_versions
from nextlabel.services.backend import Backend
from nextlabel.services.items import items_path
from nextlabel_workers.runner import Report


def run(backend: Backend, attempt: jobs.Attempt, report: Report) -> None:
    with backend.read() as session:
        model = model_versions.current_model(session, attempt.project_id)
    assert model is not None
    network = load_detector(backend.storage.path(model.weights_key))
    scored = score_sources(backend, attempt, network, model, lambda done: report(done, "Scoring new sources"))
    with backend.write() as session:
        jobs.succeed(session, attempt).result = {"model_version": model.version, "sources": len(scored)}
        model_versions.publish_predictions(session, model, attempt.key("predictions"), scored)


def score_sources(
    backend: Backend,
    attempt: jobs.Attempt,
    network: VoxelNet,
    model: ModelVersion | None,
    report: Callable[[float], None],
) -> list[int]:
    """Write predictions for the pool's sources that `model` has not scored, and return their ids."""
    with backend.read() as session:
        sources = model_versions.unscored_sources(session, attempt.project_id, model)
        paths = [items_path(session, source) for source in sources]
    tiles = sum(source.item_count for source in sources)
    with backend.storage.writing(attempt.key("predictions")) as folder:
        write_bundle(
            folder, predict_clouds(network, map(TiledCloud, paths), lambda done: report(done / tiles))
        )
    return [source.id for source in sources]
