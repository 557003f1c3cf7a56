from bafis.core.toml_file import read_toml


def test_a_file_pasted_from_a_chat_is_read(tmp_path):
    (tmp_path / "pasted.toml").write_text("```toml\nmax = 0.6\n```\n")
    assert read_toml(tmp_path / "pasted.toml", most_bytes=100) == {"max": 0.6}


def test_a_central_european_code_page_is_read(tmp_path):
    (tmp_path / "cs.toml").write_text('occupation = "lékař"\n', "cp1250")
    assert read_toml(tmp_path / "cs.toml", most_bytes=100) == {"occupation": "lékař"}
