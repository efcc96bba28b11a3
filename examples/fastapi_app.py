"""A web app that chooses a headline and learns from clicks.

betabucket serve &
uvicorn --app-dir examples fastapi_app:app
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from fastapi import FastAPI, HTTPException

from betabucket import BufferFullError, Prior, Segments, aio

HEADLINES = ["plain", "question", "number"]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    # This runs in each worker, after any fork. Closing the client flushes the buffer.
    async with aio.Client(os.environ.get("BETABUCKET_ADDRESS", "127.0.0.1:50051")) as client:
        app.state.headlines = await client.create_bandit(
            "headlines",
            arms=HEADLINES,
            buckets=Segments(["new", "returning"], other="new"),
            prior=Prior.from_mean(0.03, strength=50),
            attribution_window=timedelta(minutes=30),  # no click by then is a failure
        )
        app.state.clicks = app.state.headlines.buffered()
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/headline")
async def headline(segment: str = "new") -> dict[str, str | None]:
    decision = await app.state.headlines.select(segment, fallback=HEADLINES[0], timeout=0.5)
    return {"headline": decision.arm, "id": decision.id}


@app.post("/clicks/{decision_id}", status_code=202)
async def click(decision_id: str) -> None:
    try:
        app.state.clicks.update(decision_id, 1)
    except BufferFullError:
        raise HTTPException(503, "send the click again later") from None
