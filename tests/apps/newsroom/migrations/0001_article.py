from django.db import migrations, models
from wagtail.fields import RichTextField

PAGE = models.OneToOneField(
    "wagtailcore.page", models.CASCADE, auto_created=True, parent_link=True, primary_key=True, serialize=False
)


class Migration(migrations.Migration):
    dependencies = [("wagtailcore", "0094_alter_page_locale")]
    operations = [
        migrations.CreateModel(
            "Article", [("page_ptr", PAGE), ("body", RichTextField(blank=True))], bases=("wagtailcore.page",)
        )
    ]
