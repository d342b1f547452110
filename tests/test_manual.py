"""The manual against itself and against the program: links, commands, options and variables."""

import re
import shlex
from collections import defaultdict
from itertools import pairwise

import pytest
import typer.main
from markdown_it import MarkdownIt

from azkube.cli.app import app
from tests.support.shared import CHECKOUT

README, REFERENCE = CHECKOUT / "README.md", CHECKOUT / "docs" / "commands.md"
PAGES = [README, *sorted((CHECKOUT / "docs").glob("*.md"))]
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


@pytest.fixture(scope="module")
def tokens():
    parser = MarkdownIt().enable("table")
    return {page: parser.parse(page.read_text()) for page in PAGES}


@pytest.fixture(scope="module")
def options():
    """The options of each command, such as `sandbox set quota`. The program's own are under ''."""

    def walk(command, name):
        spellings = (word for each in command.params for word in each.opts + each.secondary_opts)
        yield name, {word for word in spellings if word.startswith("-")}
        for word, child in getattr(command, "commands", {}).items():
            yield from walk(child, f"{name} {word}".strip())

    return dict(walk(typer.main.get_command(app), ""))


@pytest.fixture(scope="module")
def sources():
    return "\n".join(path.read_text() for path in (CHECKOUT / "src").rglob("*.py"))


def links(tokens):
    inner = (child for token in tokens for child in token.children or ())
    targets = (child.attrGet("href") or child.attrGet("src") for child in inner)
    return [target for target in targets if target and "://" not in target]


def anchors(tokens):
    """As GitHub makes them from headings."""
    titles = [
        tokens[at + 1].content for at, each in enumerate(tokens) if each.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def rows(tokens):
    """Each row of a table as the heading above it and its cells, by the name of their column."""
    heading, columns, cells = "", [], []
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            heading = following.content
        elif token.type == "table_open":
            columns = []
        elif token.type in ("th_open", "td_open"):
            (columns if token.type == "th_open" else cells).append(following.content)
        elif token.type == "tr_close" and cells:
            yield heading, dict(zip(columns, cells, strict=True))
            cells = []


def spans(text):
    return re.findall("`(.*?)`", text)


def test_every_link_leads_to_a_file_and_a_heading(tokens):
    known = {page: anchors(each) for page, each in tokens.items()}
    broken = []
    for page, each in tokens.items():
        for link in links(each):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in known.get(target, ())):
                broken.append(f"{page.name}: {link}")

    assert broken == []


def test_the_readme_lists_every_page(tokens):
    assert set(PAGES) - {CHECKOUT / link for link in links(tokens[README])} == {README}


def test_the_pages_that_messages_name_exist(sources):
    named = set(re.findall(r"docs/[\w-]+\.md", sources))

    assert named
    assert [path for path in named if not (CHECKOUT / path).exists()] == []


def test_the_reference_has_every_command_and_no_other(tokens, options):
    usages = [
        each
        for _, row in rows(tokens[REFERENCE])
        if "What it does" in row
        for each in spans(row["Command"])
    ]

    assert {re.match(r"[a-z]+( [a-z]+)*", usage)[0] for usage in usages} == options.keys() - {""}


def test_the_reference_has_every_option_of_each_command_and_no_other(tokens, options):
    """A row is for the commands that it lists, or else for those that its heading names."""
    documented = defaultdict(set)
    for heading, row in rows(tokens[REFERENCE]):
        above = [""] if heading == "Common to all" else heading.split(" and ")
        for command in spans(row.get("Commands", "")) or above:
            documented[command].update(OPTION.findall(row.get("Option", "")))

    assert {name: found for name, found in documented.items() if found} == {
        name: found for name, found in options.items() if found
    }


def test_the_reference_has_every_variable_and_no_other(tokens, sources):
    variable = re.compile(r"\bAZKUBE_[A-Z_]+")
    column = " ".join(row.get("Variable", "") for _, row in rows(tokens[REFERENCE]))

    assert set(variable.findall(column)) == set(variable.findall(sources))


def examples(tokens):
    """The words after `azkube` in each command of a code block or of a sentence."""
    for token in tokens:
        if token.type == "fence" and token.info == "sh":
            lines = token.content.splitlines()
        else:
            lines = [each.content for each in token.children or () if each.type == "code_inline"]
        for line in lines:
            for words in re.findall(r"(?:^|\| |&& |\$\()azkube ([^|&>#)]+)", line):
                yield shlex.split(words.replace("[", "").replace("]", ""))


def test_every_example_uses_a_command_and_options_that_exist(tokens, options):
    found = [(page.name, words) for page, each in tokens.items() for words in examples(each)]
    wrong = []
    for page, words in found:
        command = next(name for size in (3, 2, 1, 0) if (name := " ".join(words[:size])) in options)
        taken = options[command] | options[""] | {"--help"}
        unknown = [word for word in words if OPTION.fullmatch(word) and word not in taken]
        if unknown or not (command or words[0].startswith("-")):
            wrong.append(f"{page}: azkube {' '.join(words)}")

    assert found
    assert wrong == []
