"""SQLAdmin over 25 orders. usage: python -m tests.apps.orders DATABASE"""

import secrets
import sys
from datetime import date
from decimal import Decimal

import uvicorn
from sqladmin import Admin, ModelView, action
from sqladmin.authentication import AuthenticationBackend
from sqlalchemy import Enum, ForeignKey, Numeric, String, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship, sessionmaker
from starlette.applications import Starlette
from starlette.responses import RedirectResponse

from .listening import listen

engine = create_engine(f"sqlite:///{sys.argv[1]}")
sessions = sessionmaker(engine)


class Table(DeclarativeBase):
    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


class Customer(Table):
    __tablename__ = "customer"
    name: Mapped[str] = mapped_column(String(100))
    email: Mapped[str] = mapped_column(String(100))

    def __str__(self):
        return self.name


class Order(Table):
    __tablename__ = "orders"
    number: Mapped[str] = mapped_column(String(12), unique=True)
    customer_id: Mapped[int] = mapped_column(ForeignKey(Customer.id))
    customer: Mapped[Customer] = relationship()
    status: Mapped[str] = mapped_column(Enum("open", "shipped", "cancelled"), default="open")
    total: Mapped[Decimal] = mapped_column(Numeric(9, 2))
    due_date: Mapped[date | None]
    paid: Mapped[bool] = mapped_column(default=False)


class Customers(ModelView, model=Customer):
    column_list = (Customer.name, Customer.email)


class Orders(ModelView, model=Order):
    column_list = (Order.number, Order.customer, Order.status, Order.total, Order.due_date, Order.paid)
    column_searchable_list = (Order.number,)

    @action("cancel", "Cancel orders", confirmation_message="Cancel the selected orders?")
    async def cancel(self, request):
        with sessions.begin() as session:
            for key in filter(None, request.query_params["pks"].split(",")):
                session.get(Order, int(key)).status = "cancelled"
        return RedirectResponse("/admin/order/list", status_code=302)


class OneUser(AuthenticationBackend):
    async def login(self, request):
        form = await request.form()
        if form["username"] == "admin" and form["password"] == "correct-horse-7":
            request.session["user"] = "admin"
        return await self.authenticate(request)

    async def logout(self, request):
        return bool(request.session.pop("user", None))

    async def authenticate(self, request):
        return "user" in request.session


def seed():
    Table.metadata.create_all(engine)
    names = ("Ada O'Neil", "Chloé Müller", "Gus Okafor")
    customers = [Customer(name=name, email=f"c{at}@example.test") for at, name in enumerate(names)]
    with sessions.begin() as session:
        session.add_all(
            Order(
                number=str(12000 + day),
                customer=customers[day % len(customers)],
                total=Decimal("19.99") * day,
                due_date=date(2030, 1, day),
                paid=day % 5 == 0,
            )
            for day in range(1, 26)
        )


seed()
app = Starlette()
admin = Admin(app, engine, authentication_backend=OneUser(secrets.token_hex()))
for view in (Customers, Orders):
    admin.add_view(view)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listen()])
