#!/bin/sh
# Returns once no agent is working or waiting for you, as in: sh until-idle.sh && make release
#
#   sh until-idle.sh [URL]        (needs curl; set RUNFALL_TOKEN if runfall has a token)
set -eu
url=${1:-http://127.0.0.1:8417}

some_agent_is() {
  found=$(curl --fail --silent --show-error --header "Authorization: Bearer ${RUNFALL_TOKEN:-}" \
    "${url%/}/api/sessions?state=$1&limit=1") || exit
  case $found in *'"sessions":[]'*) return 1 ;; esac
  echo "An agent is $1."
}

while some_agent_is working || some_agent_is waiting; do
  sleep 1
done
