import numpy as np
import onnxruntime

from bafis.core.instruments import find_card, weights_path
from bafis.core.instruments.card import BUILT_IN_ROLES
from bafis.core.progress import Progress
from scripts import stand_ins as script


def test_stand_ins_say_what_they_are(stand_ins):
    for role in BUILT_IN_ROLES:
        used = find_card(role, stand_ins).describe()
        assert used.stand_in and "(stand-in)" in used.name


def test_the_script_knows_when_it_is_done(stand_ins, tmp_path):
    for stand_in in script.stand_ins():
        assert script.is_done(stand_in, stand_ins)
        assert not script.is_done(stand_in, tmp_path)


def test_centerface_takes_any_size_and_loads_without_a_warning(stand_ins, capfd):
    session = onnxruntime.InferenceSession(
        weights_path(find_card("detector", stand_ins), Progress())
    )
    maps = session.run(None, {session.get_inputs()[0].name: np.zeros((2, 3, 64, 96), np.float32)})
    assert [one.shape for one in maps] == [(2, depth, 16, 24) for depth in (1, 2, 2, 10)]
    assert session.get_overridable_initializers() == []
    assert "nitializer" not in capfd.readouterr().err
