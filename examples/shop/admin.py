import csv

from django.conf import settings
from django.contrib import admin
from django.http import HttpResponse

from .models import Customer, Order, Refund


@admin.action(description="Export as csv")
def export_as_csv(model_admin, request, queryset):
    download = HttpResponse(
        content_type="text/csv", headers={"Content-Disposition": 'attachment; filename="orders.csv"'}
    )
    csv.writer(download).writerows((order.number, order.status, order.total) for order in queryset)
    return download


admin.site.register(
    Customer, list_display=("name", "email"), search_fields=("name", "email"), ordering=("name",)
)
admin.site.register(
    Order,
    list_display=("number", "customer", "status", "total"),
    list_filter=("status",),
    list_per_page=settings.SHOP_PAGE_SIZE,
    list_select_related=("customer",),
    search_fields=("number", "customer__email"),
    autocomplete_fields=("customer",),
    ordering=("-number",),
    actions=(export_as_csv,),
)
admin.site.register(
    Refund,
    list_display=("order", "amount", "reason"),
    search_fields=("order__number", "reason"),
    autocomplete_fields=("order",),
)
