#!/bin/sh
# Redis, set up to keep every acknowledged write. The password comes from REDISCLI_AUTH, which redis-cli
# reads too, and goes in through standard input so that it is in no file and no list of processes.
set -eu
password=$(printf %s "${REDISCLI_AUTH:-}" | sed 's/["\\]/\\&/g')
exec redis-server - "$@" <<EOF
appendonly yes
appendfsync always
save ""
maxmemory ${LOG_MAXMEMORY:-512mb}
maxmemory-policy noeviction
requirepass "$password"
EOF
