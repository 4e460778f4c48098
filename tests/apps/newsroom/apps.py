from django.apps import AppConfig


class Newsroom(AppConfig):
    name = __package__
    label = "cms"
