"""The routes. Each passes its fields on as the keywords of a verb."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from threading import Lock
from typing import Annotated, Any, NamedTuple

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.middleware.trustedhost import TrustedHostMiddleware

from kgrec.api.items import Updated, update_items
from kgrec.errors import KgrecError
from kgrec.graph.connection.failures import DatabaseError
from kgrec.graph.read.lookup import NotFoundError
from kgrec.http import page, schemas
from kgrec.http.guard import TRUSTED, Guard
from kgrec.http.metrics import Metrics, Timed
from kgrec.http.stored import StoredLists
from kgrec.results.explanation import (
    PUBLISHED_ITEMS,
    Completions,
    Recommendations,
    Recorded,
    SimilarItems,
)
from kgrec.serving.recommender import Recommender
from kgrec.serving.state import NoModelError

MAX_BODY_BYTES = 1 << 20
_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]
_STATUS = {NotFoundError: 404, NoModelError: 503, DatabaseError: 503}
_THREADS = 32
# What asks for nothing but a list, in a body and in an address.
_PLAIN = (
    vars(schemas.RecommendBody.model_validate({})),
    vars(schemas.RecommendQuery.model_validate({"deny": []})),
)


def create_app(
    recommender: Recommender,
    token: str | None = None,
    *,
    host: str = "localhost",
    metrics: Metrics | None = None,
) -> FastAPI:
    """Without a token, only requests that name loopback or `host` are answered."""
    app = FastAPI(
        title="kgrec",
        version=version("kgrec"),
        # These pages would run scripts from elsewhere with this origin's right to write.
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        responses={status: {"model": schemas.Refusal} for status in ("4XX", 503)},
        exception_handlers={KgrecError: _refuse, RequestValidationError: _refuse_fields},
    )
    app.add_middleware(Guard, token=token)
    if token is None:  # or else a page could point a name of its own at loopback, and be at home
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*_LOOPBACK_NAMES, host.lower()])
    app.add_middleware(Timed, metrics=(metrics := metrics or Metrics(recommender.run_age)))
    _add_routes(app, recommender, metrics)
    page.add_to(app)
    if token is not None:
        described = app.openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"] = [{"token": []}]
    return app


def _add_routes(app: FastAPI, recommender: Recommender, metrics: Metrics) -> None:
    # Writes can wait long for a lock, and must not use up the readers' threads meanwhile.
    readers, writers = CapacityLimiter(_THREADS), CapacityLimiter(_THREADS)
    stored = StoredLists(recommender.state, _answered, readers)
    one_update = Lock()

    def items(items: list[dict[str, Any]]) -> Updated:
        """Add items, and change known ones."""
        with one_update:
            updated = update_items(items, dataset=recommender.health().dataset)
        recommender.refresh()
        return updated

    writes = {"observe": recommender.observe, "events": recommender.observe_many, "items": items}

    def route(method: str, name: str, fields: Any, answer: type) -> None:
        verb: Any = writes.get(name) or getattr(recommender, name)
        threads = writers if name in writes else readers
        kept = stored if name == "recommend" and recommender.serves_published else None
        app.add_api_route(
            f"/{name}",
            _endpoint(verb, fields, threads, metrics, kept),
            methods=[method],
            response_model=answer,
            name=name,
            description=verb.__doc__,
        )

    for name, query, body, answer in (
        ("recommend", schemas.RecommendQuery, schemas.RecommendBody, schemas.RecommendAnswer),
        ("why", schemas.WhyQuery, schemas.WhyBody, schemas.ExplanationAnswer),
        ("similar", schemas.SimilarQuery, schemas.SimilarBody, SimilarItems),
        ("audience", schemas.AudienceBody, schemas.AudienceBody, schemas.AudienceAnswer),
        ("predict", schemas.PredictQuery, schemas.PredictBody, schemas.PredictAnswer),
        ("complete", schemas.CompleteBody, schemas.CompleteBody, Completions),
    ):
        route("POST", name, body, answer)
        route("GET", name, Annotated[query, Query()], answer)
    route("POST", "observe", schemas.ObserveBody, schemas.ObserveAnswer)
    route("POST", "events", schemas.EventsBody, Recorded)
    route("POST", "items", schemas.ItemsBody, Updated)

    @app.get("/metrics", response_class=Response)
    def counts() -> Response:
        """In Prometheus's format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.post("/picture", response_class=Response)
    def picture(given: schemas.WhyBody) -> Response:
        """What /why answers, drawn as SVG."""
        drawn = recommender.why(**vars(given)).to_svg()
        return Response(drawn, headers=page.HEADERS, media_type="image/svg+xml")

    @app.get("/health", response_model=schemas.HealthAnswer)
    def health(request: Request) -> Response:
        """200 while the model is loaded and the database answers. Details need the token."""
        found = recommender.health()
        well = found.status == "ok"
        brief = {"status": "ok" if well else "unavailable"}
        return _json(found if request.scope[TRUSTED] else brief, 200 if well else 503)


class _Answer(NamedTuple):
    body: bytes
    is_fallback: bool | None  # None for anything but a list


def _answered(result: Any) -> _Answer:
    content = {"rating": result} if isinstance(result, float) else result.to_dict()
    is_list = isinstance(result, Recommendations)
    return _Answer(to_json(content, inf_nan_mode="null"), result.popular if is_list else None)


def _endpoint(
    verb: Callable[..., Any],
    fields: Any,
    threads: CapacityLimiter,
    metrics: Metrics,
    stored: StoredLists[_Answer] | None,
) -> Callable[[Any], Awaitable[Response]]:
    async def endpoint(given: fields) -> Response:
        asked, answer = vars(given), None
        if stored and given.user and asked | {"user": None, "k": None} in _PLAIN:
            answer = await stored.get(given.user, given.k or PUBLISHED_ITEMS)
        if answer is None:
            answer = await to_thread.run_sync(lambda: _answered(verb(**asked)), limiter=threads)
        if answer.is_fallback is not None:
            metrics.count_list(answer.is_fallback)
        return Response(answer.body, media_type="application/json")

    return endpoint


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def _refuse(_: Request, error: KgrecError) -> Response:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 400)
    return _json({"detail": str(error)}, status)


async def _refuse_fields(request: Request, error: RequestValidationError) -> Response:
    """One sentence, where FastAPI's own answer would repeat the input."""
    if request.method == "POST" and "json" not in request.headers.get("content-type", ""):
        return _json({"detail": "Send JSON, with `Content-Type: application/json`."}, 415)
    first = error.errors()[0]
    return _json({"detail": f"{'.'.join(map(str, first['loc']))[:200]!r}: {first['msg']}."}, 422)
