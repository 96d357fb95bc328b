"""Markdown as documentation sites write it, read back by Python-Markdown as MkDocs sets it up."""

import re

import html5lib
import markdown
import pytest
import yaml
from fake_translation import backwards, fake_translator, shifted
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from shiftright.documents import format_of, translate_folder, translate_text

EXTENSIONS = ["admonition", "attr_list", "def_list", "footnotes", "md_in_html", "tables", "toc"]
EXTENSIONS += [f"pymdownx.{name}" for name in ("arithmatex", "details", "superfences", "tabbed")]


def translate(text, function=str.upper):
    return translate_text(fake_translator(function), text, "markdown")


def rendered(text):
    html = markdown.markdown(text, extensions=EXTENSIONS)
    return html5lib.parseFragment(html, namespaceHTMLElements=False)


def shouted(page):
    """«Words» are to be translated, and all else is to stay."""
    expected = re.sub("«(.*?)»", lambda match: match[1].upper(), page, flags=re.DOTALL)
    return re.sub("[«»]", "", page), expected


PAGES = [
    '!!! note "«Opening hours»"\n\n    «We open late.»\n\n        code()\n\n«Come by.»',
    "!!! warning\n    «Mind the step.»\n«This is outside.»",
    '??? tip "«More»"\n    «Read on.»\n\n    - «one»\n\n        «two»',
    '=== "«First tab»"\n\n    «Text.»\n\n    ```sh\n    ls -l\n    ```\n\n=== "«Other»"',
    '1.  «Do this.»\n\n    !!! note inline end "«But»"\n\n        «Not that.»',
    "/// note | «A title»\n    open: true\n\n«The body.»\n///",
    ":::tip «Read this»\n«The body.»\n:::\n\n:::note[«And this»]\n\n«More.»\n\n:::",
    "«A claim».[^1]\n\n[^1]: «The first part.»\n\n    «The second part.»\n\n  [^2]:\n    «Below.»",
    "«Apple»\n«Pear»\n:   «A fruit.»\n\n    «It is round.»\n\n«Leek»\n: «A vegetable.»",
    "---\n\n«Some prose.»\n\n---\n\n«More prose.»",
    "---\n«Some prose here»\n\n«Note: more prose»\n---",
    "---\ntitle: «My page» # shown\nid: my page\ntags: [a word]\n---\n«Text»",
    '+++\ntitle = "«My page»"\n[menu]\ntitle = "«Home»"\nname = "kept"\n+++\n«Text»',
    "[«Get it»](a.zip){ .md-button } «or» **«wait»**{: .slow }",
    ":octicons-arrow-down-24: «Download, press» ++ctrl+s++ «and» ==«mark»== H~2~O",
    '«See the» [«guide»]({{< ref "a.md" >}}) «and» ![«a map»]({{ site.url }}/map.png "«Big one»")',
    "::: my.module.Class\n    options:\n      show_source: false\n\n«After it.»",
    "$$\nx = a\n\ny = the sum\n$$\n\n«And» \\(x + y\\) «or» $a_i$.\n\n"
    "\\begin{align}\nsome text\n\\end{align}",
    "import Tabs from '@theme/Tabs';\nimport {\n  One,\n} from 'x'\n\n«import duties are high»",
    "export const meta = {\n  a: 'one',\n\n  b: 'two',\n}\n\n«Hello» {props.name}",
    '<Tabs>\n  <TabItem value="a b" label="«First one»">\n'
    "    «Some text.»\n    ```js\n    go on\n    ```\n"
    "  </TabItem>\n</Tabs>",
    '<Quiz\n  choices={[\n    {text: "a > b"},\n\n    {text: "no"},\n  ]}\n/>\n\n«Pick one.»',
    "<Tip>\n«Use» **«this»**.\n</Tip>\n\n{#if a === 'b'}\n«Then this.»\n{/if}",
    '{{% details "«How does it work?»" %}}\n«Like this.»\n{{% /details %}}',
    '{{< katex >}}\nsome maths\n{{< /katex >}}\n\n{{< button href="/" >}}«Go home»{{< /button >}}',
    '<div translate="no">\n\nKeep *this*.\n\n<div translate="yes">\n\n«Not this.»\n\n</div>\n\n'
    "And this.\n\n</div>\n\n«Go on.»",
    "<figure markdown>\n  ![«A cat»](cat.png)\n"
    "  <figcaption markdown>«Our» [«cat»](c)</figcaption>\n</figure>",
    "<del>\n«Gone»\n</del>\n\n> <div>\n> «Quoted»",
    '> <p title="«A hint»">«Quoted words»</p>',
    "«Use» [«the docs»][defined.elsewhere], [MkDocs], [«these notes»] «or» "
    "[«this»][a][^1].\n\n[a]: b",
    '*[HTML]: Hyper Text\n--8<-- "some file.md"\n[TOC]\n\n«Text»\n[a]: https://example.org',
    "| «Sign» | «Use» |\n|-|-|\n| `a | b` | «either» \\| «or» |",
    '``` py title="A small example"\nsome code\n```',
    "::: info\n    «An indented body.»\n:::\n\n«a»||\n-|-\n\ufdd0",
    "«Ask» @ann-lee «about» a/b-c#12 «and» #13",
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("page", PAGES)
def test_prose_is_translated_and_markers_stay(page, line_end):
    source, expected = shouted(page.replace("\n", line_end))
    assert translate(source) == expected


def test_mdx_is_markdown():
    assert format_of("page.mdx") == "markdown"


def elements(tree):
    return sorted((str(one.tag), one.get("class", ""), one.get("href", "")) for one in tree.iter())


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*PAGES[:5], *PAGES[7:9], PAGES[13], PAGES[26]]), unique=True))
def test_mkdocs_sees_the_same_elements_when_the_words_move(pages):
    source, _ = shouted("\n\nBetween them.\n\n".join(pages))
    translation = translate(source, lambda sentence: backwards(shifted(sentence)))
    assert elements(rendered(translation)) == elements(rendered(source))


@pytest.mark.parametrize("own", ["{ #own }", "{: #own}"])
def test_every_anchor_that_mkdocs_gave_is_still_there(own):
    page = (
        "# Set up the server\n\n## Tips & tricks\n\n## Usage\n\n## Usage\n\n"
        "The `run` command\n---\n\n"
        f"## Own name {own}\n\n"
        "\n## Hidden one { data-search-exclude }\n\n## Café _menu_ ##\n"
    )
    before, after = (
        [{inner.get("id") for inner in heading.iter()} for heading in rendered(text)]
        for text in (page, translate(page, shifted))
    )
    assert len(before) == 8
    assert all(old - {None} <= new for old, new in zip(before, after, strict=True))


def test_a_page_of_an_unknown_site_keeps_githubs_anchors_too():
    translation = translate("## Tips & tricks\n\n## Café\n\n## Café", shifted)
    names = ["tips--tricks", "tips-tricks", "café", "cafe", "café-1", "cafe_1"]
    assert re.findall('<a id="(.*?)">', translation) == names


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('## Go { id="a" }\n## 12 cats { .b }', '## Gp { id="a" }\n## 12 dbut { id="12-cats" .b }'),
        ("## Go {anchor=false}\n\n{{< a >}}", "## Gp {#go anchor=false}\n\n{{< a >}}"),
        ("See [`it`]\n[site.url] now\n\n[a]: b", "Sff [`it`][site.url] opx\n\n[a]: b"),
    ],
)
def test_a_headings_own_attributes_and_a_links_name_stay(page, expected):
    button = "\n\n[1](a){ .button }" if "id=" in page else ""
    assert translate(page + button, shifted) == expected + button


def test_a_heading_whose_anchor_does_not_change_gets_none():
    assert translate("# Set up") == "# SET UP"


@pytest.mark.parametrize(
    ("name", "text", "anchor"),
    [
        ("en/_index.md", "", " {#go-on}"),
        ("hugo.toml", "", " {#go-on}"),
        ("mkdocs.yml", "markdown_extensions:\n  - attr_list\n", " { #go-on }"),
        ("en/b.md", "[Get it](a.zip){ .md-button }", " { #go-on }"),
        ("mkdocs.yml", "markdown_extensions:\n  # - attr_list\n", '<a id="go-on"></a>'),
    ],
)
def test_a_heading_names_its_anchor_where_the_site_allows_it(tmp_path, name, text, anchor):
    (tmp_path / "en").mkdir()
    (tmp_path / name).write_text(text)
    (tmp_path / "en" / "a.md").write_text("## Go on\n")
    translate_folder(fake_translator(shifted), tmp_path / "en", tmp_path / "de")
    assert (tmp_path / "de" / "a.md").read_text() == f"## Gp po{anchor}\n"


@pytest.mark.parametrize(
    "value", ["A page", "'A page'", '"A page"', ">\n  A\n  page", "|-\n  A page"]
)
@pytest.mark.parametrize(
    "output", ["Eine Seite", "Achtung: #1", "yes", "\"Seite\" \\ 'a'", "- [x]"]
)
def test_front_matter_stays_yaml(value, output):
    page = translate(f"---\ndescription: {value}\nnext: 1\n---\n", lambda _: output)
    settings = yaml.safe_load(page.strip().strip("-"))
    assert (settings["description"].strip(), settings["next"]) == (output, 1)


@pytest.mark.parametrize(
    "output",
    ["import a from b", ": a", "!!! note", "a ==b== $c$ {d}", "a ![b]", "$$ a $$"],
)
def test_a_translation_starts_no_syntax_of_its_own(output):
    translation = translate("Some words", lambda _: output)
    assert [element.tag for element in rendered(translation).iter()][1:] == ["p"]
    assert MarkdownIt().parse(translation)[1].children[0].content.lower() == output


@pytest.mark.parametrize("issue", ["#1", "#12"])
def test_an_issues_link_may_move_to_the_start_of_a_paragraph(issue):
    settings = {"pymdownx.magiclink": {"repo_url_shorthand": True, "user": "a", "repo": "b"}}
    translation = translate(f"- Closes {issue}", lambda text: " ".join(text.split()[::-1]))
    html = markdown.markdown(translation, extensions=[*settings], extension_configs=settings)
    assert re.search(rf'<li>\S*<a [^>]*/issues/{issue[1:]}"[^>]*>{issue}</a> Closes', html)


def test_hard_wrapped_lines_are_wrapped_to_the_same_width():
    words = "see [the guide](a) and `code` now " * 9
    page = "\n".join(re.findall(r"\S.{0,48}(?= )", words))
    assert 40 < max(map(len, translate(page).split("\n"))) <= max(map(len, page.split("\n")))


@pytest.mark.parametrize(
    ("source", "output", "anchors"),
    [
        ("Reference", "Référence", ["reference"]),  # the same in MkDocs, but not on GitHub
        ("Set up", "Set-up", []),
        ("Q & A", "Q A", ["q--a", "q-a"]),
        ("Café", "Cafe", ["café", "cafe"]),
    ],
)
def test_a_heading_gets_its_anchors_if_any_sites_rule_would_lose_one(source, output, anchors):
    assert re.findall('<a id="(.*?)">', translate(f"## {source}", lambda _: output)) == anchors


@pytest.mark.parametrize(
    "settings",
    [
        "hero:\n  name: Ab\n  text: «Fast»\n  actions:\n  - {text: «Go», link: /go}\ntitle: «Hi»",
        "features:\n  - icon: box\n    title: «Small»\n    details: «It is small.»",
        "hero: «Fast sites»\nlayout: home",
        "hero: banner\nsummary:\n  kind: long",
        "a: &a\n  title: «Once»\n  again: *a\nb: [*a, *a]",
    ],
)
def test_front_matter_is_translated_at_any_depth(settings):
    page = f"---\n{settings}\n---\n"
    expected = re.sub("«(.*?)»", lambda found: found[1].upper(), page)
    assert translate(re.sub("[«»]", "", page)).replace('"', "") == expected
