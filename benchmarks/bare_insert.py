"""The arena's yardstick: a FastAPI route that makes one durable INSERT and nothing else."""

import sys
import threading
from contextlib import nullcontext
from pathlib import Path

from fastapi import FastAPI, Response
from sqlalchemy import Column, Integer, MetaData, Table, Text

from bafis.core.study import open_study
from bafis.core.web.server import serve

ROWS = Table(
    "bare_rows", MetaData(), Column("id", Integer, primary_key=True), Column("answer", Text)
)


def main(folder: Path) -> None:
    with open_study(folder) as study:
        ROWS.create(study.engine)
        app, insert = FastAPI(), ROWS.insert()
        # Left to SQLite's own polling, writers would be slower and the yardstick too kind.
        turn = threading.Lock() if study.engine.dialect.name == "sqlite" else nullcontext()

        @app.post("/vote")
        def vote() -> Response:
            with turn, study.engine.begin() as connection:
                connection.execute(insert, {"answer": "tie"})
            return Response(status_code=303)

        serve(app, "127.0.0.1", 0, lambda url: print(url, flush=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
