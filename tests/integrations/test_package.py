import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[2] / "docs" / "integrations.md").read_text()


@pytest.mark.parametrize("section", ["scikit-learn", "River", "Spark"])
def test_the_manuals_example_prints_what_it_says(section, request, capsys):
    if section == "Spark":
        request.getfixturevalue("spark")
    code = re.search(rf"^## {section}$.*?```python\n(.*?)```", MANUAL, re.S | re.M)[1]
    exec(code, {})
    expected = re.findall(r"^print\(.*  # (.*)$", code, re.M)
    assert capsys.readouterr().out.splitlines() == expected != []


def test_importing_and_help_load_no_extra_and_no_compiler():
    heavy = {"confluent_kafka", "numba", "psycopg", "pyspark", "river", "sklearn"}
    script = (
        "import atexit, sys, stream_cluster.integrations, stream_cluster.cli\n"
        f"atexit.register(lambda: print({heavy} & set(sys.modules)))\n"
        "stream_cluster.cli.main(['replay', '--help'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "set()")


def test_the_package_says_that_it_is_typed():
    assert files("stream_cluster").joinpath("py.typed").is_file()
