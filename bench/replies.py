"""Replies of the size and kind that real applications send, new each time. inputs/real.hurl checks them."""

import json
import random


def words(count: int) -> str:
    return " ".join("".join(random.choices("etaoinshrdlu", k=random.randint(2, 9))) for _ in range(count))


def card(number: int) -> str:
    return (
        f'<li class="card card-{number % 7}" data-id="{number}"><a href="/items/{number}?from=list&amp;page=1">'
        f'<img src="/img/{number}.webp" alt="{words(3)}" loading=lazy></a><h3>{words(4)}</h3><p>{words(14)}<br>'
        f'<span class="price">&euro;{random.randrange(9999) / 100}</span></li>\n'
    )


def page() -> str:
    state = json.dumps([words(5) for _ in range(100)])
    head = f'<meta charset="utf-8"><title>Catalogue</title><script>var state = {state}; if (a < b) {{}}</script>'
    token = f'<input type="hidden" name="csrf" value="{random.randbytes(16).hex()}">'
    above = "".join(map(card, range(130)))
    below = "".join(map(card, range(130, 170)))
    body = f'<ul>{above}</ul><form id="order" method="post">{token}</form><ul>{below}</ul>'
    return f"<!doctype html><html><head>{head}</head><body>{body}</body></html>"


def item(number: int) -> dict[str, object]:
    return {
        "id": 1000 + number,
        "name": words(3),
        "price": random.randrange(9999) / 100,
        "tags": words(3).split(),
        "stock": {"count": number % 9, "depot": words(1)},
        "text": words(12) + ' "é"',
    }


def items() -> str:
    return json.dumps({"status": "ok", "items": list(map(item, range(120))), "page": {"total": 120, "next": words(1)}})


def order() -> str:
    lines = "".join(
        f'<o:Line no="{n}"><o:Sku>K{n}</o:Sku><o:Text>{words(6)}</o:Text><o:Count>{n % 5}</o:Count></o:Line>'
        for n in range(100)
    )
    return (
        '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><o:OrderResponse xmlns:o="urn:orders">'
        f"<o:Code>0000</o:Code>{lines}<o:OrderId>{random.randrange(10**9)}</o:OrderId>"
        "</o:OrderResponse></s:Body></s:Envelope>"
    )
