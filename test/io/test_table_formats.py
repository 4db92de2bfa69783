import csv

from espnet_avsr.io.table_formats import Number, Table

MARKUP = "=1+1 <script>x</script> 50% & $x_1$ | \\input{a}"
TABLE = Table(["name", "count", "rate"], [[MARKUP, 3, Number([-1, -2], bold=True, footnote="†")], ["a_b", None, 0.5]])


def test_plain_text_lines_up():
    table = Table(["set", "words", "WER"], [["test_noisy", 7, 12.345], ["dev", 1234, None]], decimals=1)
    assert table.text().split("\n") == [
        "set         words   WER",
        "test_noisy      7  12.3",
        "dev          1234     –",
    ]


def test_markdown():
    assert TABLE.markdown().split("\n") == [
        "|name|count|rate|",
        "|---|--:|--:|",
        r"|=1+1 \<script\>x\</script\> 50% \& $x_1$ \| \\input{a}|3|**−1.50 ± 0.71†**|",
        "|a_b|–|0.50|",
    ]


def test_latex():
    row = r"$<$/script$>$ 50\% \& \$x\_1\$ $|$ \textbackslash{}input\{a\} & 3 & \textbf{$-$1.50 $\pm$ 0.71$^\dagger$}"
    assert row in TABLE.latex("caption")
    assert r"\begin{tabular}{lrr}" in TABLE.latex("caption")


def test_html():
    assert "<td>=1+1 &lt;script&gt;x&lt;/script&gt; 50% &amp; " in TABLE.html()
    assert '<td class="number"><strong>−1.50 ± 0.71<span class="footnote">†</span></strong></td>' in TABLE.html()


def test_csv_has_plain_numbers_and_no_formulas(tmp_path):
    TABLE.write_csv(tmp_path / "table.csv")
    assert list(csv.reader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())) == [
        ["name", "count", "rate", "rate SD"],
        [f"'{MARKUP}", "3", "-1.5", "0.707107"],
        ["a_b", "", "0.5", ""],
    ]
