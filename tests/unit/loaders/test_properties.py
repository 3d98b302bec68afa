"""Properties, users' attributes and kinds of event, as people save them."""

import pytest
from kgrec.loaders import table

from kgrec import KgrecError


@pytest.fixture
def load(tmp_path):
    def load(items=None, interactions="user,item\nann,a\n", **options):
        files = {"interactions": interactions, "items": items}
        for name, text in files.items():
            if text is not None:
                (tmp_path / f"{name}.csv").write_text(text, "utf-8")
                options[name] = tmp_path / f"{name}.csv"
        return table.load(**options)

    return load


@pytest.mark.parametrize(
    "items",
    [
        "id,price,in_stock\na,1234.5,true\nb,,false\n",
        "ID;Price;In Stock\na;1.234,50 €;Yes\nb;n/a;NO\n",
        'Stock list\n\nsku,PRICE,in-stock\na,"$1,234.50",Y\nb,NULL,N\n',
    ],
)
def test_properties_are_typed_and_are_no_relations(load, items):
    tables = load(items, property=["price", "in_stock"])
    assert tables.properties.to_csv(index=False) == "item,price,in_stock\na,1234.5,True\nb,,False\n"
    assert tables.values.empty


def test_in_one_wide_file_the_latest_row_counts(load):
    rows = "user,item,time,UnitPrice\nann,a,2020-02-01,3\nbob,a,2020-01-01,2\n"
    assert load(interactions=rows, property="unit_price").properties["unit_price"].tolist() == [3]


def test_a_word_among_numbers_is_named_and_codes_stay_text(load):
    items = "id,size,zip\n" + "".join(f"i{n},{n},0{n}\n" for n in range(9)) + "x,XL,7\n"
    assert (
        "line 11: size is 'XL', and must be a number" in load(items, property="size").only_to_append
    )
    assert load(items, property=["size:text", "zip"]).properties.iloc[1].tolist() == [
        "i1",
        "1",
        "01",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"property": "cost"}, "no column 'cost' to store. Pass --property with one of: 'price'"),
        ({"property": "price", "relation": "price"}, "not to both"),
        ({"event_col": "what"}, "no column 'what'"),
    ],
)
def test_a_mistaken_column_is_named(load, options, message):
    with pytest.raises(KgrecError, match=message):
        load("id,price\na,1\n", **options)


def test_kinds_are_found_by_their_usual_names_or_by_their_column(load):
    rows = "user,item,{}\nann,a,View\nann,a,PURCHASE\n"
    assert load(interactions=rows.format("event_type")).kinds == {"view", "purchase"}
    assert load(interactions=rows.format("what"), event_col="what").kinds == {"view", "purchase"}
    assert not load(interactions="user,item,event\nann,a,Spring fair\n").kinds
