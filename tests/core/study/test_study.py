from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from bafis.core.errors import InputError
from bafis.core.study import open_study
from bafis.core.study.schema import metadata


def test_the_migrations_give_the_tables_that_the_code_expects(tmp_path, database_url):
    opened = open_study(tmp_path, create=True, database_url=database_url)
    with opened as study, study.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_several_can_make_one_study_at_once(tmp_path, database_url):
    folder = tmp_path / "100% ö?#"

    def write(number):
        with open_study(folder, create=True, database_url=database_url) as study:
            study.write_record(str(number), number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    with open_study(folder, database_url=database_url) as study:
        assert [study.read_record(str(number)) for number in range(4)] == [0, 1, 2, 3]


def test_a_study_from_a_newer_version_is_refused(tmp_path):
    with open_study(tmp_path, create=True) as study, study.engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer bafis"), open_study(tmp_path):
        pass


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "study.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="backup"), open_study(tmp_path, create=True):
        pass
    assert (tmp_path / "study.sqlite").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(("scheme", "status"), [("postgresql", 1), ("mysql", 2)])
@pytest.mark.slow
def test_a_wrong_database_address_is_explained_without_its_password(
    bafis, postgres, tmp_path, scheme, status
):
    address = f"{scheme}://bafis:hunter2@127.0.0.1:{postgres.port}/absent"
    env = {"BAFIS_DATABASE_URL": address}
    (tmp_path / "study.postgresql").touch()
    done = bafis("export", "votes", "--study", tmp_path, env=env, status=status)
    assert "BAFIS_DATABASE_URL" in done.stderr
    assert "hunter2" not in done.stderr
