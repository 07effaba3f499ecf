"""The files that Shopify and Google Merchant Center import."""

import csv
import io

import pytest

from fgkg import InputError

pytestmark = pytest.mark.models
SHOPIFY = """\
Handle,Title,Type,Tags,Option1 Name,Option1 Value,Variant SKU,Variant Price
tee,"-50% ""Café"" tee, soft",T-Shirts,"sale, Black, a|b",Color,Black,1,19.00
tee,,,,,White,2,19.00
coat,Wool coat,Coats,,Title,Default Title,3,99.00
bag,Handbag,Bags,bag,Title,Default Title,4,49.00
"""
GOOGLE = """\
id\titem_group_id\ttitle\tproduct_type\tcolor\tpattern\tsize\tproduct_detail
J-S\tJ\tSlim jeans\tJeans\tDark Navy\tPaisley print\tS\tCare:Wash:30
J-M\tJ\tSlim jeans\tJeans\tDark Navy\tPaisley print\tM\tCare:Wash:30
007\t\tWool coat\tCoats\tCamel\t\t\t
"""


def exported(client, kind, **dialect):
    out = io.StringIO()
    client.export(kind, out)
    return list(csv.reader(io.StringIO(out.getvalue()), **dialect))


def test_shopify_gets_new_tags_beside_its_own_and_no_other_column(client, tmp_path):
    (tmp_path / "products.csv").write_text(SHOPIFY, "utf-8")
    assert not client.ingest(tmp_path / "products.csv").skipped
    client.edit("coat", add="long, warm", new=True)
    assert exported(client, "shopify") == [
        ["Handle", "Title", "Tags"],
        ["coat", "Wool coat", "Coat, Long / warm"],
        ["tee", '-50% "Café" tee, soft', "sale, Black, a|b, Top, T-shirt, White"],
    ]


@pytest.mark.parametrize("catalogue", ["Handle,Title,Variant SKU\ntee,Tee,1\n", GOOGLE])
def test_shopify_is_refused_where_the_shops_own_tags_are_unknown(client, tmp_path, catalogue):
    (tmp_path / "products.csv").write_text(catalogue)
    client.ingest(tmp_path / "products.csv")
    with pytest.raises(InputError, match="with its Tags column"):
        client.export("shopify", tmp_path / "tags.csv")
    assert not (tmp_path / "tags.csv").exists()


def test_google_gets_a_row_for_each_size_and_keeps_the_shops_words_unless_corrected(client, tmp_path):
    (tmp_path / "feed.tsv").write_text(GOOGLE)
    assert not client.ingest(tmp_path / "feed.tsv", profile="google").skipped
    client.edit("007", color="grey", add=["checked", "double breasted"])
    jeans = ["Dark Navy", "Paisley print", "Care:Wash:30,Style:Pants style:Jeans"]
    assert exported(client, "google", delimiter="\t") == [
        ["id", "color", "pattern", "product_detail"],
        ["007", "Grey", "Checked", "Style:Opening:Double-breasted"],
        ["J-S", *jeans],
        ["J-M", *jeans],
    ]
    assert client.export("google", io.StringIO(), where="category=pants") == 2
