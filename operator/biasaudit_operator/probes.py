"""The operator's HTTP port: `/healthz`, `/readyz` and `/metrics`."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from biasaudit_operator.controller import Controller


async def serve(controller: Controller, host: str | None, port: int) -> None:
    """Serve the probes on kopf's event loop, so an answer also shows that watches still run."""

    async def health(_: web.Request) -> web.Response:
        return web.Response(status=200 if controller.alive() else 500)

    async def readiness(_: web.Request) -> web.Response:
        problem = await asyncio.to_thread(controller.unreadiness)
        return web.Response(status=503 if problem else 200, text=problem or "ready")

    async def metrics(_: web.Request) -> web.Response:
        controller.measure()
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", metrics)]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, host, port).start()
