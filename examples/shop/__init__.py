"""The demo shop: the stock Django admin over customers, orders and refunds."""
