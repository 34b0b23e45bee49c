//go:build extended

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExtendedDjangoMigratesAndTestsAgainstPostgresInAllowlistMode(t *testing.T) {
	t.Parallel()
	p := newServiceTeam(t, `env.DATABASE_URL = "postgresql://box@localhost/postgres"
run.network = "allowlist"
services.db.preset = "postgres"`)
	p.build()
	p.write("start.sh", `setup.sh web
.venv/bin/pip install 'psycopg[binary]' dj-database-url
.venv/bin/django-admin startproject site_ .
.venv/bin/python manage.py startapp shop
cat >>site_/settings.py <<END
import dj_database_url
DATABASES = {"default": dj_database_url.config()}
INSTALLED_APPS += ["django.contrib.postgres", "shop"]
END
cat >shop/models.py <<END
from django.contrib.postgres.fields import ArrayField
from django.db import models
class Item(models.Model):
    tags = ArrayField(models.TextField())
END
cat >shop/tests.py <<END
from django.test import TestCase
from .models import Item
class ItemTest(TestCase):
    def test_tags(self):
        Item.objects.create(tags=["a", "b"])
        self.assertEqual(Item.objects.filter(tags__contains=["b"]).count(), 1)
END
.venv/bin/python manage.py makemigrations shop
`)
	p.must("run", "sh", "-e", "start.sh")
	assert.Contains(t, p.must("run", ".venv/bin/python", "manage.py", "migrate"), "Applying shop.0001_initial... OK")
	assert.Contains(t, p.must("run", ".venv/bin/python", "manage.py", "migrate"), "No migrations to apply")
	assert.Contains(t, p.must("run", ".venv/bin/python", "manage.py", "test"), "Found 1 test(s)")
}
