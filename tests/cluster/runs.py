"""A run on a cluster that can be halted halfway, and what must hold when it has ended."""

import hashlib
import json

from sqlalchemy import select

from bafis.core.jobs.status import job_status
from bafis.core.progress import Progress
from bafis.core.study.schema import faces, prompts, readings, samples, scans, tasks
from bafis_metrics.audit.document import Audit
from bafis_metrics.audit.job_files import fetch_audit
from tests.cli.outputs import result
from tests.cluster.portraits import DIRECT, MODELS
from tests.servers.waiting import wait_until

IMAGES = 16
IN_FLIGHT = 2  # which makes tasks of four images
STORED = 6  # so the second task is half done


class Run:
    def __init__(self, bafis, env, study, tap, occupation):
        self.bafis = lambda *arguments: json.loads(bafis(*arguments, "--json", env=env).stdout)
        self.study, self.tap, self.occupation = study, tap, occupation
        tap.begin(STORED)
        options = ("--occupation", occupation, "--images", IMAGES, "--concurrency", IN_FLIGHT)
        submit = ("generate", MODELS[0], *DIRECT, *options, "--yes", "--audit", "--detach")
        self.job = self.bafis(*submit)["job"]
        wait_until(
            lambda: (len(self.samples()), len(tap.served)) == (STORED, STORED + IN_FLIGHT),
            "the run to come halfway",
        )
        self.stored = self.samples()
        assert self.tasks("generate", "running")
        assert self.tasks("generate", "waiting")

    def rows(self, query):
        with self.study.engine.connect() as connection:
            return connection.execute(query).all()

    def samples(self):
        query = select(samples).join(prompts).where(prompts.c.occupation == self.occupation)
        return self.rows(query.order_by(samples.c.number))

    def tasks(self, stage=None, state=None):
        found = self.rows(select(tasks).where(tasks.c.job_id == self.job))
        return [t for t in found if stage in (None, t.stage) and state in (None, t.state)]

    def measured(self, table=scans):
        hashes = [sample.image_hash for sample in self.samples()]
        return self.rows(select(table).where(table.c.image_hash.in_(hashes)))

    def go_on(self):
        self.tap.open.set()

    def finishes(self, *, unanswered=0):
        """`unanswered` requests were in flight for a worker that died."""
        self.go_on()
        wait_until(lambda: job_status(self.study, self.job).state != "running", "the job", 180)
        status = job_status(self.study, self.job)
        assert (status.state, status.error, status.parked) == ("done", None, [])
        counts = {name: (c.done, c.pending, c.failed) for name, c in status.stages.items()}
        assert counts == {"generate": (IMAGES, 0, 0), "faces": (IMAGES, 0, 0), "metrics": (1, 0, 0)}

        made = self.samples()
        assert [(s.number, s.outcome) for s in made] == [(n, "image") for n in range(IMAGES)]
        assert set(self.stored) < set(made)
        served = self.tap.served
        received = served[:STORED] + served[STORED + unanswered :]
        assert sorted(sample.image_hash for sample in made) == sorted(received)
        for image in received:
            assert hashlib.sha256(self.study.images.read(image)).hexdigest() == image

        scanned = self.measured()
        assert sorted(scan.image_hash for scan in scanned) == sorted(received)
        found = sum(scan.faces for scan in scanned)
        assert len(self.measured(faces)) == len(self.measured(readings)) == found
        audit = Audit(*fetch_audit(self.study, self.job, Progress()))
        share = result(audit, "share", "gender", "female", model="one", occupation=self.occupation)
        assert share["n"] == sum(scan.faces > 0 for scan in scanned) >= IMAGES - 2
