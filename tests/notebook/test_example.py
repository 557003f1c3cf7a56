"""The example notebook runs in a real kernel, and so within a running event loop."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook.ipynb"


@pytest.mark.slow
def test_it_runs_and_shows_short_results(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert "simulation" in notebook.cells[0].source
    assert not any(cell.get("outputs") for cell in notebook.cells)
    warned = 'study.compare(*WOMEN, occupation="nurse", generalise=True);'
    notebook.cells.append(nbformat.v4.new_code_cell(warned))
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    nbformat.write(notebook, tmp_path / "executed.ipynb")

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "needs two occupations" in notebook.cells[-1].outputs[0].text
    (progress,) = (output.data for output in outputs if output.output_type == "display_data")
    assert "Imported 320 new images" in progress["text/html"]
    assert str(tmp_path) not in progress["text/html"]
    audit, _, _, figure, compared, checked, verdict = (
        output.data for output in outputs if output.output_type == "execute_result"
    )
    for result in (audit, compared, checked):
        assert len(result["text/plain"]) < 600
        assert "<table>" in result["text/html"]
        assert "supplied labels" in result["text/html"]
    assert "image/png" in figure
    assert verdict["text/plain"] == "'fail'"
