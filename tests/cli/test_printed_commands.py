"""Every command that hil prints is one that its parsers take, and does what it was printed for."""

import ast
import html
import re
import shlex

import pytest

from hil import cli
from hil.system.paths import SHIPPED
from support.functions import NET, add_function
from support.running import small_graph

pytestmark = pytest.mark.same_folder

START = rf"(?:hil (?:{'|'.join(cli.COMMANDS)})|pytest)"
IN_A_MESSAGE = re.compile(
    rf"`({START}\b[^`]*)`|<code>({START}\b[^<]*)</code>|(?:: |Run )({START} (?!again)[^`\n]*?)\.?$"
)
ONLY_NAMED = {"hil export-harness", "hil convert", "hil convert --data"}
"""Messages speak of what these write or do, and do not tell the reader to run them."""


def messages():
    """Yield each string of hil's source that is no docstring, with X for what is filled in."""
    for path in SHIPPED.glob("hil/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        skipped |= {x for node in nodes if isinstance(node, ast.JoinedStr) for x in node.values}
        for node in set(nodes) - skipped:
            if isinstance(node, ast.JoinedStr):
                yield "".join(x.value if isinstance(x, ast.Constant) else "X" for x in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
    for path in SHIPPED.glob("reports/templates/*.html"):
        yield re.sub(r"\{\{.*?}}", "X", path.read_text())


def test_each_command_in_a_message_is_whole_and_has_only_options_that_exist(pytestconfig, capsys):
    found = [(text, "".join(x)) for text in messages() for x in IN_A_MESSAGE.findall(text)]
    assert len(found) > 35
    refused = set()
    for text, command in found:
        program, *words = shlex.split(command)
        if command in ONLY_NAMED and not re.search(rf"(?i)(run|use|with) `{command}`", text):
            continue
        if program == "pytest":
            unknown = pytestconfig._parser.parse_known_and_unknown_args(words)[1]
            refused |= {command} if unknown else set()
            continue
        try:
            cli.make_parser(words[0]).parse_args(words)
        except SystemExit:
            refused.add(command)
    assert refused == set()


def offered(project, outcome):
    """Return the commands of a run's terminal and of its page, by the words before each."""
    page = (project.root / "reports/html/latest.html").read_text()
    found = re.findall(rf"<dt>([^<]*)<dd><code>({START} [^<]*)</code>", page)
    commands = {f"page: {label}": html.unescape(command) for label, command in found}
    return commands | dict(re.findall(rf"(?m)(\w[\w ]*):\s+({START}(?: .*)?)$", outcome.text))


def follow(project, command):
    program, *words = shlex.split(command)
    return getattr(project, program)(*words)


def with_model(project, is_slower):
    project.add_model("net", small_graph(extra_layer=is_slower))


def with_function(project, is_slower):
    wait = "for (volatile int i = 0; i < 99; i++) continue;\n  y[0] ="
    add_function(project, NET.replace("y[0] =", wait) if is_slower else NET)


SMALL = ["--runtime", "small"]


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (with_function, []),
        pytest.param(with_function, SMALL, marks=pytest.mark.slow),
        pytest.param(with_function, ["--board", "esp32s3", "--virtual"], marks=pytest.mark.slow),
        pytest.param(with_model, SMALL, marks=pytest.mark.slow),
        pytest.param(with_model, ["--board", "esp32s3", "--virtual"], marks=pytest.mark.slow),
        pytest.param(with_model, ["--board", "ethos-u55-128"], marks=pytest.mark.slow),
    ],
)
def test_the_commands_of_a_regression_record_reproduce_find_and_accept_it(project, write, options):
    project.write("hil.toml", 'runtimes.small = { toolchain = "gcc", flags = ["-Os"] }')
    write(project, is_slower=False)
    first = offered(project, project.pytest(*options))
    assert "recorded 1 baseline" in follow(project, first["To record"]).text
    project.commit("Record")
    assert project.pytest("--hil-strict", *options).status == 0
    write(project, is_slower=True)
    culprit = project.commit("Slow down")

    commands = offered(project, project.pytest(*options))
    assert "test_latency" in follow(project, commands.pop("page: to reproduce")).red
    found = follow(project, commands.pop("page: to find the commit"))
    assert (found.status, culprit[:7] in found.stdout) == (0, True), found.text
    for label in ("page: to accept", "to accept"):
        project.git("checkout", "suites")
        accepted = follow(project, commands.pop(label))
        assert (accepted.status, project.pytest(*options).red) == (0, set()), accepted.text
    assert commands == {}


def test_diverge_is_not_offered_where_it_has_nothing_to_compare(project):
    add_function(project, NET.replace("1.5", "2.5"))
    outcome = project.pytest()
    assert (outcome.red, "hil diverge" in outcome.text) == ({"test_outputs"}, False)


def test_fetch_is_offered_only_for_a_model_that_it_has(project):
    project.add_suite("tflm_keyword")
    assert "Run `hil fetch`." in project.pytest("--hil-strict").text
    project.edit("suites/tflm_keyword/benchmark.toml", "keyword_scrambled", "mine")
    for options in ([], ["--hil-strict"]):
        said = project.pytest(*options).text
        assert ("hil fetch" in said, "Put models/mine.tflite there" in said) == (False, True)


def test_no_page_of_the_manual_installs_hil_by_its_name():
    pages = [SHIPPED / "README.md", *SHIPPED.glob("docs/*.md")]
    assert [x.name for x in pages if re.search(r"install \W?tinyml-hil", x.read_text())] == []
