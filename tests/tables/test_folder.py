import pytest

from address_align import InputError
from address_align.tables.folder import building, check_output, default_output, read_run, write_run


@pytest.mark.parametrize(
    ("given", "expected"), [("in/a.parquet", "in/a.aligned"), ("in/", "in.aligned"), ("in/*.parquet", "in.aligned")]
)
def test_default_output(tmp_path, given, expected):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.parquet").touch()
    assert default_output(f"{tmp_path}/{given}") == tmp_path / expected


def test_a_failed_run_leaves_the_earlier_result_and_nothing_else(tmp_path):
    output = tmp_path / "out"
    with building(output) as fresh:
        write_run(fresh, {"rows": 1})
    with pytest.raises(RuntimeError), building(output) as fresh:
        write_run(fresh, {"rows": 2})
        raise RuntimeError
    assert (read_run(output)["rows"], list(tmp_path.iterdir())) == (1, [output])


def test_a_users_file_in_an_earlier_result_is_kept(tmp_path):
    for rows in (1, 2):
        with building(tmp_path / "out") as fresh:
            write_run(fresh, {"rows": rows})
        if rows == 1:
            (tmp_path / "out/notes.txt").write_text("mine")
    assert (read_run(tmp_path / "out")["rows"], (tmp_path / "out/notes.txt").read_text()) == (2, "mine")


def test_outputs_that_are_refused(tmp_path):
    write_run(tmp_path, {})
    with pytest.raises(InputError, match="inside the output"):
        check_output(tmp_path, [tmp_path / "records/part.parquet"])
    write_run(tmp_path, {"format_version": 99})
    with pytest.raises(InputError, match="newer"):
        check_output(tmp_path, [])
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(InputError, match="not an earlier result"):
        check_output(tmp_path, [])
