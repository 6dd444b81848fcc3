"""The routes under /api. Each hands its options to the query of the same name."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from stream_cluster.errors import UsageError
from stream_cluster.queries import Queries
from stream_cluster.settings import Settings
from stream_cluster.web.answers import Answers, Recent, outcome

MAX_BODY = 4 * 2**20  # bytes
MAX_RECORDS = 10_000

_CALL = {"time": "2026-03-19T02:10Z", "caller": "201", "callee": "+252612345", "duration": 1800}
_RECORDS = {
    "anyOf": [
        {"type": "array", "items": {"type": "object"}, "maxItems": MAX_RECORDS},
        {"type": "object"},
    ]
}
_BODY = {
    "required": True,
    "content": {"application/json": {"schema": _RECORDS, "example": [_CALL]}},
}


class Problem(BaseModel):
    detail: str


class Json(Response):
    """JSON that is already encoded."""

    media_type = "application/json"


def router(
    queries: Queries,
    settings: Settings,
    version: Recent[Any],
    recent_status: Recent[dict[str, Any]],
    quick: Executor,
    slow: Executor,
) -> APIRouter:
    api = APIRouter(
        prefix="/api",
        responses={
            200: {"content": {"application/json": {"schema": {"type": "object"}}}},
            "4XX": {"model": Problem, "description": "A wrong request, or no store yet"},
            503: {"model": Problem, "description": "The store cannot be read"},
        },
    )

    @api.get("/status")
    async def status() -> Json:
        """How much was read, how far it was reduced, and whether alerts are on."""
        return Json(to_json(await recent_status()))

    def route(query: Callable[[Any], Any], answers: Answers) -> None:
        async def answer(options: Any) -> Json:
            return Json(await answers(query, options))

        name, kind = query.__name__, get_type_hints(query)["options"]
        answer.__annotations__["options"] = Annotated[kind, Query()]
        api.get(f"/{name.replace('_', '-')}", name=name, description=query.__doc__)(answer)

    from_rows, from_model = Answers(version, quick), Answers(version, slow)
    for query in queries.clusters, queries.changes, queries.micro_clusters, queries.overview:
        route(query, from_model)
    for listing in queries.incidents, queries.alerts, queries.rejects:
        route(listing, from_rows)

    @api.post("/score", openapi_extra={"requestBody": _BODY})
    async def score(request: Request) -> Json:
        """Score a record, or a list of them, against the stored model. Nothing is learned."""
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"The body should be at most {MAX_BODY:,} bytes.")
        job = slow.submit(lambda: to_json(queries.score(_messages(body), settings)))
        return Json(await outcome(job))

    return api


def _messages(body: bytearray) -> list[bytes]:
    try:
        given = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise UsageError(f"The body should be JSON: {error}.") from None
    if not isinstance(given, list | dict):
        raise UsageError("The body should be a JSON object, or a list of them.")
    records = given if isinstance(given, list) else [given]
    if len(records) > MAX_RECORDS:
        raise HTTPException(413, f"The body should hold at most {MAX_RECORDS:,} records.")
    return [to_json(record) for record in records]
