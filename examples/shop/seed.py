"""The same data every time: 50 customers, and orders from 12001, of which every seventh has shipped."""

from decimal import Decimal
from itertools import product

from django.contrib.auth.models import User

from .models import Customer, Order

GIVEN_NAMES = ("Ada", "Bjørn", "Chloé", "Dmitri", "Eun-ji", "Farah", "Gus", "Hana", "Ivo", "José")
FAMILY_NAMES = ("O'Neil", "Müller", "Okafor", "Tanaka", "Smith")


def seed(orders):
    User.objects.create_superuser("admin", "admin@example.test", "correct-horse-7")
    customers = Customer.objects.bulk_create(
        Customer(id=number, name=f"{given} {family}", email=f"c{number}@example.test")
        for number, (family, given) in enumerate(product(FAMILY_NAMES, GIVEN_NAMES), start=1)
    )
    Order.objects.bulk_create(
        Order(
            number=str(12001 + index),
            customer=customers[index % len(customers)],
            status=Order.Status.SHIPPED if index % 7 == 3 else Order.Status.OPEN,
            total=Decimal(500 + index * 3797 % 90000) / 100,
        )
        for index in range(orders)
    )
