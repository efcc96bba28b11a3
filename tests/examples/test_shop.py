import re

from examples import shop


def test_the_shop_finds_the_offer_that_earns_more_and_its_books_agree(client, capsys):
    shop.run(client)
    printed = capsys.readouterr().out
    assert int(re.search(r"The books agree, and (\d+)% saw the bundle", printed)[1]) > 75
    assert re.match(r"[1-9]\d* refunds, [\d,]+ returns, [1-9]\d* second orders", printed)
