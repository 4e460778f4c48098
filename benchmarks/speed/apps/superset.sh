#!/bin/bash
# superset.sh PORT DATABASE serves Apache Superset 5.0 over a fresh SQLite file, with telemetry off. Its first use needs uv.
set -euo pipefail
PORT=$1; DB=$2; A=${TARGETS_CACHE:-$HOME/.cache/targets}/superset
if [ ! -x $A/venv/bin/superset ]; then
  uv venv -q --clear -p 3.11 $A/venv; uv pip install -q -p $A/venv 'apache-superset==5.0.0' 'marshmallow<4' 'setuptools<80' rich cachetools
fi
W=$(dirname "$DB"); cd $W
export SUPERSET_HOME=$W SUPERSET_CONFIG_PATH=$W/cfg.py FLASK_APP=superset SCARF_ANALYTICS=false PATH=$A/venv/bin:$PATH
cfg() { cat > cfg.py <<PY
SECRET_KEY='only-a-local-test-key-0123456789abcdefgh'
SQLALCHEMY_DATABASE_URI='sqlite:///$1?check_same_thread=false'
PREVENT_UNSAFE_DB_CONNECTIONS=False
RATELIMIT_ENABLED=False
FEATURE_FLAGS={'ENABLE_TELEMETRY':False}
PY
}
if [ ! -e $A/template.db ]; then
  rm -f $A/building.db $A/sales.db; cfg $A/building.db
  superset db upgrade >/dev/null 2>&1
  superset fab create-admin --username admin --firstname Ada --lastname Admin --email admin@example.com --password correct-horse-7 >/dev/null 2>&1
  superset init >/dev/null 2>&1
  python - $A/sales.db <<'PY'
import sqlite3, sys, json
c=sqlite3.connect(sys.argv[1]); c.execute('create table sales(id integer, region text, amount real)')
c.executemany('insert into sales values(?,?,?)',[(i,['North','South','East','West'][i%4],i*1.5) for i in range(1,301)]); c.commit()
from superset.app import create_app
with create_app().app_context():
    from superset import db, security_manager as sm
    from superset.models.core import Database
    from superset.models.slice import Slice
    from superset.models.dashboard import Dashboard
    from superset.connectors.sqla.models import SqlaTable
    from datetime import datetime, timedelta
    for n,l in (('Bob','Baker'),('Cleo','Clark')): sm.add_user(n.lower(),n,l,n+'@example.com',sm.find_role('Alpha'),'correct-horse-7')
    a=sm.find_user('admin'); d=Database(database_name='Sales',sqlalchemy_uri='sqlite:///'+sys.argv[1],expose_in_sqllab=True); db.session.add(d)
    t=SqlaTable(table_name='sales',database=d,schema='main',owners=[a]); db.session.add(t); db.session.commit(); t.fetch_metadata()
    for i in range(1,61):
        w=datetime.now()-timedelta(days=i)
        s=Slice(slice_name=f'Revenue {i}',viz_type='table',datasource_type='table',datasource_id=t.id,owners=[a],changed_on=w,params=json.dumps(dict(viz_type='table',datasource=f'{t.id}__table',query_mode='raw',all_columns=['id','region','amount'],row_limit=1000,page_length=50)))
        db.session.add(s)
        if i<=30: db.session.add(Dashboard(dashboard_title=f'Team board {i}',owners=[a],slices=[s],published=i%3==0,changed_on=w))
    db.session.commit()
PY
  mv $A/building.db $A/template.db
fi
cp $A/template.db "$DB"; cfg "$DB"
exec gunicorn -b 127.0.0.1:$PORT -w 1 --threads 6 --timeout 120 'superset.app:create_app()'
