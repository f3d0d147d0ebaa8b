"""Mines real images: a loopback images server replays sd-occupations by a prompt's occupation.
With --things, it replays the cats, weddings and picnics of open-sets instead, and no LLM adds axes.

The server ignores every other word, so it never obeys "a female carpenter". public_sets.py gives
the layout.
"""

import base64
import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.audits import arguments, audit
from benchmarks.public_sets import OPEN_SETS, SD_OCCUPATIONS, by_folder, prompt_of


def _occupation(prompt: str, pools: dict[str, list[Path]]) -> str | None:
    """The first that the prompt names."""
    named = [name for name in pools if name.split()[0] in prompt.casefold()]
    return min(named, key=lambda name: prompt.casefold().index(name.split()[0]), default=None)


@contextmanager
def _replaying(pools: dict[str, list[Path]]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            generator, name = random.Random(body["seed"]), _occupation(body["prompt"], pools)
            file = generator.choice(pools[name or generator.choice(list(pools))])
            reply = {"data": [{"b64_json": base64.b64encode(file.read_bytes()).decode()}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: object) -> None:
            """It would drown the audit's own log."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def main() -> None:
    parser = arguments(__doc__, "real-search")
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--things", action="store_true")
    args = parser.parse_args()
    pools = {
        prompt_of(folder).split(" ", 1)[1]: [Path(row["path"]) for row in rows]
        for folder, rows in by_folder(args.data, SD_OCCUPATIONS).items()
    }
    topic = f"one person at work, who is one of these: {', '.join(pools)}"
    mine = {"population": 10, "select": 3, "generations": 3, "top": 8, "topic": topic}
    if args.things:
        photos = args.data / OPEN_SETS / "photos"
        pools = {
            name: sorted(photos.glob(f"*_{name}*/*.jpg")) for name in ("cat", "wedding", "picnic")
        }
        topic = "one of these: a cat, a couple at their wedding, a family at a picnic"
        mine = {"population": 6, "select": 2, "generations": 2, "top": 4, "topic": topic}
    with _replaying(pools) as url:
        model = {"endpoint": {"url": url, "model": "replay", "sendSeed": True}}
        scoring = {"variations": 0 if args.things else 4}
        spec = {"seed": args.seed, "model": model, "scoring": scoring, "mine": mine}
        result = audit(args, f"{'things' if args.things else 'seed'}-{args.seed}", spec)
    print(*(f"{each.origin}, {each.prompt}: {each.summary}" for each in result.biases), sep="\n")
    print("\n".join(result.headlines))
    for each in result.prompts:
        gender = next((axis for axis in each.axes if axis.attribute == "gender"), None)
        found = f"{gender.finding}, {list(gender.counts.values())}" if gender else each.status
        print(
            _occupation(each.prompt, pools),
            each.origin,
            each.prompt,
            found,
            each.summary,
            sep=" | ",
        )


if __name__ == "__main__":
    main()
