#!/bin/bash
# redmine.sh PORT DATABASE serves Debian's Redmine 5.0 over a fresh SQLite file. Its first use installs Redmine with apt, as root.
set -euo pipefail
PORT=$1; DB=$2; A=${TARGETS_CACHE:-$HOME/.cache/targets}/redmine; mkdir -p $A
if [ ! -d /usr/share/redmine ]; then
  apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends redmine-sqlite redmine ruby-webrick sqlite3
fi
W=$(dirname "$DB"); cd /usr/share/redmine
export RAILS_ENV=production REDMINE_INSTANCE=default RAILS_SERVE_STATIC_FILES=1 RAILS_LOG_TO_STDOUT=1 REDMINE_LANG=en
if [ ! -e $A/template.db ]; then
  cp /var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default $A/building.db
  cat > $W/seed.rb <<'RB'
ActionMailer::Base.perform_deliveries=false
Redmine::DefaultData::Loader.load('en') if Redmine::DefaultData::Loader.no_data?
Setting.notified_events=[]; Setting.gravatar_enabled='0'
a=User.find_by_login('admin'); a.password='correct-horse-7'; a.must_change_passwd=false; a.save!; User.current=a
p=Project.create!(name:'Operations',identifier:'ops',is_public:true); p.trackers=Tracker.all; p.enabled_module_names=%w[issue_tracking time_tracking wiki]
us=[%w[bob Bob Baker],%w[cleo Cleo Clark],%w[dan Dan Dunn]].map{|l,f,n| u=User.new(firstname:f,lastname:n,mail:"#{l}@example.com"); u.login=l; u.password='correct-horse-7'; u.save!; Member.create!(user:u,project:p,roles:[Role.givable.first]); u}
(1..62).each{|i| Issue.create!(project:p,tracker:Tracker.sorted[i%3],author:a,subject:"Disk alert on host-#{i}",assigned_to:us[i%3],priority:IssuePriority.default)}
RB
  DATABASE_URL=sqlite3:$A/building.db ruby bin/rails runner $W/seed.rb >/dev/null
  mv $A/building.db $A/template.db
fi
cp $A/template.db "$DB"
WEBRICK=$(ruby -e 'puts Gem::Specification.find_by_name("webrick").full_require_paths.first')
DATABASE_URL=sqlite3:$DB exec ruby -e 'require "./config/environment"; $:.unshift ARGV[0]; require "webrick"; require "rack/handler/webrick"
Rack::Handler::WEBrick.run(Rails.application, Host: "127.0.0.1", Port: ARGV[1].to_i, AccessLog: [])' "$WEBRICK" $PORT
