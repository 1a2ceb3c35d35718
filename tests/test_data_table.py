"""CSV files as people save them, and the command that reads them."""

import json

import pytest

from adambounds.cli import main
from adambounds.errors import InputError
from adambounds.problems.data.table import read_table
from adambounds.problems.models.model import logistic
from adambounds.setting import load_setting

CLEAN = [[1.5, 1200, 1], [-0.25, 3, 0], [2, 4.125, 1]]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "data.csv").write_bytes(text.encode())
        return str(path)

    return save


@pytest.mark.parametrize(
    "text",
    [
        "a,b,y\n1.5,1200,1\n-0.25,3,0\n2,4.125,1\n",
        "\ufeffa,b,y\r\n1.5,1200,1\r\n\r\n-0.25,3,0\r\n,,\r\n2,4.125,1",
        "sep=;\na;b;y\n1,5;1.200;1\n-0,25;3;0\n2;4,125;1\n",
        "Trial 7, of 2024\n\na\tb\ty\n1.5\t1 200\t1\n−0.25\t3\t0\n2\t4.125\t1\n",
        'Results,,\na,b,y\nmg,kg,\n1.5,"1,200",1\n-.25, 3 ,0\n2E0,4.125,1\n',
        '"a","b","y"\n"1,5","1200","1"\n"-0,25","3","0"\n"2","4,125","1"\n',
        ",a,b,y\n0,1.5,1200,1\n1,-0.25,3,0\n2,2,4.125,1\n",
        "Unnamed: 0,a,b,y\n0,1.5,1200,1\n1,-0.25,3,0\n2,2,4.125,1\n",
        ",a,b,y,\n,1.5,1200,1,\n,-0.25,3,0,\n,2,4.125,1,\n",
        "# made by hand\n  a     b y\n  1.5  1200 1\n-0.25 3 0\n 2 4.125 1 \n",
    ],
)
def test_files_that_mean_the_same(saved, text):
    table = read_table(saved(text))
    assert table.names == ("a", "b", "y") and table.numbers().tolist() == CLEAN


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,2\n3,4\n", {}, [[1, 2], [3, 4]]),
        ("g\n1.5\n2\n", {}, [[1.5], [2]]),
        ("1.5\n2\n", {}, [[1.5], [2]]),
        ("g\n1,5\n2,25\n", {"decimal": "comma"}, [[1.5], [2.25]]),
        ("0,1,y\n5,6,7\n8,9,1\n", {}, [[5, 6, 7], [8, 9, 1]]),
        (",0,1\n0,5.5,6\n1,8,9\n", {}, [[5.5, 6], [8, 9]]),
        ("0,1,2\n5,6,7\n", {"header": True}, [[5, 6, 7]]),
        ("0,1,2\n5,6,7\n", {"header": False}, [[0, 1, 2], [5, 6, 7]]),
        ("a;b\n1.234;5\n", {"decimal": "comma"}, [[1234, 5]]),
        ("a;b\n1.234;5\n", {"decimal": "point"}, [[1.234, 5]]),
    ],
)
def test_headers_and_marks(saved, text, options, expected):
    assert read_table(saved(text), **options).numbers().tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\n1,2\n3,\n", "line 3, column 'b': the value is missing"),
        ("NA,2\n3,4\n5,6\n", "line 1, column '1': the value is missing"),
        ("1x,2\n3,4\n5,6\n", "line 1, column '1': '1x' is not"),
        ("a,b,c\n1,x,z\n3,4,5\n5,6,7\n", "line 2, column 'b'"),
        ("a,b\n1,2\n3,1e999\n", "not a finite number"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: expected 2 cells, found 3"),
        ("a,b\n1,2\n3,4\nTotal,6\n", "line 4, column 'a'"),
        ("a,b\n1,2,3\n4,5,6\n", "names 2 columns, but the rows have 3"),
        ("a;b\n1.234;5\n", "decimals or thousands"),
        ("a;b\n1,5;2.5\n", "decimal mark"),
        ("g\n1,5\n2,25\n3\n", "decimal commas"),
        ("0,1,2\n5,6,7\n", "--header or --no-header"),
        ('a,b\n1,2\n3,4\n"5,6\n7,8\n', "expected 2 cells"),
    ],
)
def test_files_that_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text)).numbers()


def test_the_command_writes_the_setting_that_python_gives(saved, tmp_path, capsys):
    path, output = (
        saved('id,Sick,a,"b\nL0 = 0"\nx,yes,1,2\ny,No,3,-1\nz,yes,0,1\n'),
        tmp_path / "setting.toml",
    )
    common = ["constants", path, "--model", "logistic", "--batch", "2", "--T", "1e6", "--intercept"]
    assert main([*common, "--target", "sick", "--drop", "id", "-o", str(output)]) == 0
    model = logistic([[1, 2], [3, -1], [0, 1]], [1, 0, 1], batch=2, intercept=True)
    assert load_setting(output) == model.setting(T="1e6") and capsys.readouterr().out == output.read_text()
    for extra, message in [
        ([], "--target"),
        (["--target", "sik"], "'Sick'"),
        (["--target", "sick"], "column 'id'"),
        (["--target", "sick", "--drop", "id", "-o", path], "must not be the data file"),
    ]:
        assert main(common + extra) == 2 and message in capsys.readouterr().err


def test_the_command_tests_fits_and_converts(capsys):
    def run(line, status):
        assert main(["constants", *line.split(), "--format", "json"]) == status
        return json.loads(capsys.readouterr().out)

    assert run("--objective cosh(x) --L0 1 --Lp 1 --p 1", 1)["refuted"]
    assert not run("--objective cosh(x) --L0 1 --Lp 1 --form hessian", 0)["refuted"]
    assert run("--objective quartic --noise gaussian:2", 0)["source"] == "proved"
    assert run("--objective quartic --noise gaussian:2 --fit", 0)["source"] == "fitted"
    line = "--form hessian --L0 4 --Lp 2 --p 4/3 --growth 2,2,1/4 --variance --B 1 --C 1 --gap 1 --d 1"
    assert run(line, 0)["setting"]["B"] == "2"
