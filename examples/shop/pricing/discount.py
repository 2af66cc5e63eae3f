BULK_QUANTITY = 10
BULK_PERCENT_OFF = 20


def price(cents_each: int, quantity: int) -> int:
    """The price of an order in cents, less the bulk discount."""
    percent_off = BULK_PERCENT_OFF if quantity >= BULK_QUANTITY else 0
    return cents_each * quantity * (100 - percent_off) // 100
