from pathlib import Path

from click.testing import CliRunner

from bafis.cli.main import main
from bafis.core.instruments import find_card, weights_path
from bafis.core.progress import Progress
from bafis_faces.runtime.network import Network
from bafis_faces.runtime.onnx_session import OnnxSession

MINE = Path("mine")


def add(*arguments, status=0):
    words = ["instruments", "add", *map(str, arguments), "--instruments", str(MINE)]
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def refusal(*arguments, status=2):
    message = add(*arguments, status=status).stderr.splitlines()[-1]
    assert not MINE.exists()
    return message


def added(role):
    card = find_card(role, MINE)
    session = OnnxSession(weights_path(card, Progress()), threads=1, progress=Progress())
    assert session.input_shape[0] is None
    return Network(card, session)
