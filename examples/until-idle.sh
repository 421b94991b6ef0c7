#!/bin/sh
# Returns once no agent is working, as in: sh until-idle.sh && make release
#
#   sh until-idle.sh [URL]        (needs curl; set RUNFALL_TOKEN if runfall has a token)
set -eu

while :; do
  working=$(curl --fail --silent --show-error --header "Authorization: Bearer ${RUNFALL_TOKEN:-}" \
    "${1:-http://127.0.0.1:8417}/api/sessions?state=working&limit=1")
  case $working in *'"sessions":[]'*) exit ;; esac
  echo "An agent is working."
  sleep 1
done
