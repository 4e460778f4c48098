from django.db import models


class Customer(models.Model):
    name = models.CharField(max_length=100)
    email = models.EmailField()

    def __str__(self):
        return self.name


class Order(models.Model):
    class Status(models.TextChoices):
        OPEN = "open"
        SHIPPED = "shipped"
        CANCELLED = "cancelled"

    number = models.CharField(max_length=12, unique=True)
    customer = models.ForeignKey(Customer, models.CASCADE)
    status = models.CharField(max_length=12, choices=Status)
    total = models.DecimalField(max_digits=9, decimal_places=2)
    note = models.TextField(blank=True)

    def __str__(self):
        return f"Order {self.number}"


class Refund(models.Model):
    """Nothing makes a refund unique, so the table shows any form that was sent twice."""

    order = models.ForeignKey(Order, models.CASCADE)
    amount = models.DecimalField(max_digits=9, decimal_places=2)
    reason = models.CharField(max_length=200)

    def __str__(self):
        return f"Refund of {self.amount} on {self.order}"
