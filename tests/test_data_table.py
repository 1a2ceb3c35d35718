"""CSV files as people save them, and the command that reads them."""

import json
import re
import tracemalloc
from random import Random

import pytest

from adambounds.cli import main
from adambounds.errors import InputError
from adambounds.problems.data.table import read_dataset, read_table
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
        "# a,b,y\n1.5,1200,1\n-0.25,3,0\n2,4.125,1\n",
        "row.names,a,b,y\n1,1.5,1200,1\n2,-0.25,3,0\n3,2,4.125,1\n",
        '"a" "b" "y"\n"1" 1.5 1200 1\n"2" -0.25 3 0\n"3" 2 4.125 1\n',
        "'a' 'b' 'y'\n1.5\t1200 1\n-0.25  3 0\n2  4.125 1\n",
        "a|b|y\n[bar]|(kg/m2)|-\n1.5|1200|True\n-0.25|3|FALSE\n2|4.125|true\n",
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
        ("# a,b,y\n1,2,3\n5,6,7\n", {"header": True}, [[1, 2, 3], [5, 6, 7]]),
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
        ('a,b\n1,2\n3,4\n"5,6\n7,8\n', "line 4: a quote is not closed"),
        ('a,id\n1,"u\n2,v\n3,w"\n4,x\n', "line 2: a quote runs over lines"),
        ("1,2,3,4\n0.5,6,7,8\n", "line 1 may be data or names; say --header"),
        ("oops,yes\n1,no\n2,yes\n", "line 1 may be data or names"),
        ("a,b\nNA,NA\nNA,NA\n1,2\n", "line 2, column 'a': the value is missing"),
        ("a,b\nN/A,N/A\n1,2\n", "line 2, column 'a'"),
        ("a,b\n<0.1,>9\n1,2\n", "line 2, column 'a'"),
        ("a,b\nnan,nan\ninf,-inf\n3,1\n", "line 2, column 'a'"),
        ("a,b\nlost,lost\n1,2\n", "line 2, column 'a': .* start it with #"),
        ("a,b\n1,2\n# 300,400\n5,6\n", "line 3 is a comment that could be data"),
        ("5,6\na,b,c\n4,2,3\n4,5,6\n", "line 1: expected 3 cells"),
        ("7;8;9\n4,2,3\n4,5,6\n", "line 1"),
        ("+1 1:0.5 4:2\n-1 2:3\n", "LIBSVM.*load_svmlight_file"),
        ("% toy\n@RELATION r\n@data\n1,2\n", "ARFF.*loadarff"),
    ],
)
def test_files_that_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text)).numbers()


@pytest.mark.parametrize(
    ("text", "drop", "X", "y"),
    [
        ('a,id,y\n1,"two\nlines, 2",yes\n2,b,no\n', ["id"], [[1], [2]], ["yes", "no"]),
        ("a,y\n1,mild\n2,none\n", [], [[1], [2]], ["mild", "none"]),
        ('4  7\t"big shed" a\n5  8\t"hut" b\n', ["3"], [[4, 7], [5, 8]], ["a", "b"]),
        ("name,town,a,y\nu,v,1,+\nw,x,2,-\n", ["name,town"], [[1], [2]], ["+", "-"]),
        ("id,a,y\n#1,5,p\n#2,6,q\n", ["id"], [[5], [6]], ["p", "q"]),
    ],
)
def test_text_columns(saved, text, drop, X, y):
    table = read_table(saved(text))
    found = read_dataset(table, table.names[-1], drop, labels=True)
    assert (found.X.tolist(), found.y.tolist()) == (X, y)


def test_a_dropped_column_does_not_set_the_decimal_mark(saved):
    table = read_table(saved("id;pay;y\n7.5;2.500;yes\n8.5;40.000;no\n"))
    with pytest.raises(InputError, match=r"line 2, column 'pay'.*--decimal"):
        read_dataset(table, None, ["id"], labels=True)


def test_what_is_passed_over_is_listed(saved):
    table = read_table(saved("Trial\n\n,a,b,\n,mg,kg,\n0,1,2,\n# checked\n,,,\n1,3,4,\n"))
    assert table.numbers().tolist() == [[1, 2], [3, 4]]
    assert table.facts == {
        "column names": "line 3",
        "passed over": "line 1 (title); line 4 (units); line 6 (comment); line 2, 7 (empty);"
        " column 4 (empty); column 1 (row labels)",
    }


@pytest.mark.parametrize(("name", "call"), [("a.csv.gz", "pandas.read_csv"), ("a.npz", "numpy.load")])
def test_other_formats_name_their_loader(tmp_path, name, call):
    (tmp_path / name).write_bytes(b"\x1f\x8b\xff")
    with pytest.raises(InputError, match=call):
        read_table(tmp_path / name)


def test_a_small_file_takes_little_memory(saved):
    path = saved("a,b\n1,2\n")
    tracemalloc.start()
    read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def damaged_file(random):
    """The lines of a file with one changed, that line's number, and the rows as they were meant."""
    separator, width = random.choice(",;\t| "), random.randint(2, 4)
    rows = [[random.randint(-999, 999) / 4 for _ in range(width)] for _ in range(random.randint(4, 7))]
    has_labels, names = random.random() < 0.5, random.choice([None, "", "", "# "])
    table = [
        [*map(str, row), *(["yes", "no"][i % 2 :][:1] if has_labels else [])] for i, row in enumerate(rows)
    ]
    at = random.choice([0, 0, random.randrange(len(rows))])
    row, j = table[at], random.randrange(width)
    junk = random.choice(["NA", "?", "nan", "-inf", "<0.1", "lost", "#DIV/0!", f"{row[j]}x", f'"{row[j]}'])
    if names is None and at == 0 and junk in ("lost", "#DIV/0!"):
        junk = "NA"  # a first line of words is a header
    table[at : at + 1] = random.choice(
        [
            [[*row[:j], junk, *row[j + 1 :]]],
            [[junk] * width + row[width:]],
            [row[:-1]],
            [[*row, "7"]],
            [[random.choice(["#", "# "]) + row[0], *row[1:]]],
            [[random.choice(["", "# a remark", "Second batch", '# a 5" disk'])], row],
        ]
    )
    head = [] if names is None else [names + separator.join("abcde"[: len(row)])]
    return head + [separator.join(cells) for cells in table], len(head) + at + 1, rows


def test_a_changed_file_gives_every_row_or_names_the_line(saved):
    random, read = Random(0), 0
    for _ in range(600):
        lines, changed, rows = damaged_file(random)
        try:
            found = read_table(saved("\n".join(lines))).numbers(range(len(rows[0])))
        except InputError as error:
            assert re.search(rf"line {changed}\b", str(error)), lines
        else:
            assert found.tolist() == rows, lines
            read += 1
    assert 30 < read < 200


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
        (["--target", "sik"], "did you mean Sick?"),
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
