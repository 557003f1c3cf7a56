import re
from pathlib import Path

import pytest

from bafis.core.study import open_study
from bafis.core.study.stored_audit import load_audit
from tests.metrics.publishing.traps import Command, Traps

HEADER = "file,model,gender,ethnicity\n"
TABLES = {
    "good.csv": HEADER + "a.png,oak,female,white\nb.png,oak,male,black\n",
    "other.csv": HEADER + "c.png,elm,male,\nd.png,elm,male,\ne.png,elm,female,\n",
}


class Scene:
    """A study with a good audit, in the working folder."""

    folder = Path("bafis-study")

    def __init__(self, traps):
        self.traps = traps

    def start(self, *arguments):
        return Command(self.traps, *arguments)

    def run(self, *arguments, status=0):
        command = self.start(*arguments)
        assert command.wait() == status, command.stderr
        return command

    def files(self):
        """Hidden ones too, so that leftovers show."""
        paths = [*self.folder.glob("*report*"), *self.folder.glob("figures/*")]
        return {str(p): p.read_bytes() for p in paths if p.name != ".report-lock"}

    def state(self):
        """As the next command finds it."""
        with open_study(self.folder) as study:
            audit = load_audit(study)
        return audit.id, self.files()

    def models(self):
        """Those in the results, and those in the report."""
        with open_study(self.folder) as study:
            stored = set(load_audit(study).results["model"].drop_nulls())
        page = (self.folder / "report.html").read_text("utf-8")
        page = re.sub(r'(?s)<section[^>]* id="history".*?</section>', "", page)  # has earlier ones
        return stored, {model for model in ("oak", "elm") if f">{model}<" in page}


@pytest.fixture
def scene(database_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if database_url:
        monkeypatch.setenv("BAFIS_DATABASE_URL", database_url)
    for name, text in TABLES.items():
        Path(name).write_text(text)
    (tmp_path / "traps").mkdir()
    made = Scene(Traps(tmp_path / "traps"))
    made.run("audit", "--labels", "good.csv")
    (made.folder / "figures" / "mine.svg").write_text("a user's own")
    return made
