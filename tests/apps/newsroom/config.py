import secrets

from django.conf import settings

WAGTAIL = ("admin", "documents", "embeds", "images", "search", "sites", "users")
CONTRIB = ("auth", "contenttypes", "messages", "sessions", "staticfiles")


def configure(database):
    settings.configure(
        SECRET_KEY=secrets.token_hex(),
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=f"{__package__}.urls",
        INSTALLED_APPS=[
            __package__,
            *(f"wagtail.{app}" for app in WAGTAIL),
            *("wagtail", "modelcluster", "taggit"),
            *(f"django.contrib.{app}" for app in CONTRIB),
        ],
        DEFAULT_AUTO_FIELD="django.db.models.AutoField",
        DATABASES={
            "default": {
                "ENGINE": "django.db.backends.sqlite3",
                "NAME": database,
                "OPTIONS": {
                    "timeout": 30,
                    "transaction_mode": "IMMEDIATE",
                    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF",
                },
            }
        },
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        STATIC_URL="/static/",
        MEDIA_URL="/media/",
        MEDIA_ROOT=database.parent / "media",
        WHITENOISE_USE_FINDERS=True,
        WHITENOISE_MAX_AGE=3600,
        MIDDLEWARE=[
            "whitenoise.middleware.WhiteNoiseMiddleware",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {
                    "context_processors": [
                        "django.template.context_processors.request",
                        "django.contrib.auth.context_processors.auth",
                        "django.contrib.messages.context_processors.messages",
                    ]
                },
            }
        ],
        WAGTAIL_SITE_NAME="Newsroom",
        WAGTAILADMIN_BASE_URL="http://127.0.0.1",
        # The admin would otherwise ask other hosts for news and avatars.
        WAGTAIL_ENABLE_UPDATE_CHECK=False,
        WAGTAIL_GRAVATAR_PROVIDER_URL=None,
    )
