# `docker compose up`, then open the URL that it prints. See docs/deploy.md.
name: runfall

x-confined: &confined
  build: .
  # Root only until the entry point has become the owner of the agents' folders, which is all it may do.
  user: ${RUNFALL_USER:-0}
  cap_drop: [ALL]
  cap_add: [SETGID, SETUID]
  # SELinux keeps containers out of a home, and relabelling the agents' folders would change them.
  security_opt: ["no-new-privileges:true", "label:disable"]
  read_only: true

services:
  runfall:
    <<: *confined
    depends_on:
      folders:
        condition: service_completed_successfully
    # Not `unless-stopped`: at boot, Docker would start this without `folders`.
    restart: on-failure
    ports:
      - 127.0.0.1:${RUNFALL_PORT:-8417}:${RUNFALL_PORT:-8417}
    extra_hosts:
      - host.docker.internal:host-gateway
    environment:
      RUNFALL_PORT: ${RUNFALL_PORT:-8417}
      # These are passed on if they are set, in your shell or in .env.
      RUNFALL_TOKEN:
      RUNFALL_PUBLIC_URL:
      RUNFALL_KEEP_DAYS:
      RUNFALL_NOTIFY:
      RUNFALL_OTLP:
      RUNFALL_NATS:
      RUNFALL_NAME:
      RUNFALL_GATEWAY:
      OPENCLAW_GATEWAY_TOKEN:
      OPENCLAW_GATEWAY_PASSWORD:
    tmpfs:
      - /tmp
    volumes:
      - data:/data
      - ${AGENTS_HOME:-~}/.claude/projects:/agents/.claude/projects:ro
      - ${AGENTS_HOME:-~}/.claude/sessions:/agents/.claude/sessions:ro
      - ${AGENTS_HOME:-~}/.codex/sessions:/agents/.codex/sessions:ro
      - ${AGENTS_HOME:-~}/.codex/archived_sessions:/agents/.codex/archived_sessions:ro
      - ${AGENTS_HOME:-~}/.codex/session_index.jsonl:/agents/.codex/session_index.jsonl:ro
      - ${AGENTS_HOME:-~}/.copilot/session-state:/agents/.copilot/session-state:ro
      - ${AGENTS_HOME:-~}/.gemini/tmp:/agents/.gemini/tmp:ro
      - ${AGENTS_HOME:-~}/.pi/agent/sessions:/agents/.pi/agent/sessions:ro
      - ${AGENTS_HOME:-~}/.openclaw/agents:/agents/.openclaw/agents:ro
      - ${AGENTS_HOME:-~}/.local/share/opencode:/agents/.local/share/opencode:ro

  # Docker makes a missing mount source as root, which would lock that agent out once you install it.
  # So this runs first, with no network, makes those that are missing as you, and exits.
  folders:
    <<: *confined
    network_mode: none
    healthcheck:
      disable: true
    volumes:
      - ${AGENTS_HOME:-~}:/agents
    entrypoint:
      - as-owner
      - sh
      - -c
      # Docker would make a folder even where a file is meant. Appending nothing changes no existing file.
      - |
        set -e
        mkdir -p "$$@"
        : >>/agents/.codex/session_index.jsonl
        cd /agents
        for profile in .openclaw-*/agents; do
          [ ! -d "$$profile" ] || echo "Found ~/$$profile. A profile needs its own mount: see docs/deploy.md."
        done
      - sh
    command:
      - /agents/.claude/projects
      - /agents/.claude/sessions
      - /agents/.codex/sessions
      - /agents/.codex/archived_sessions
      - /agents/.codex/thread-writer-locks  # for the override in docs/probe.md
      - /agents/.copilot/session-state
      - /agents/.gemini/tmp
      - /agents/.pi/agent/sessions
      - /agents/.openclaw/agents
      - /agents/.local/share/opencode

  # `docker compose --profile nats up`: a broker for other machines. See docs/many-machines.md.
  nats:
    profiles: [nats]
    image: nats:2.11-alpine
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true", "label:disable"]  # to read nats.conf under SELinux
    read_only: true
    ports:
      - ${NATS_ADDRESS:-127.0.0.1}:4222:4222
    environment:
      NATS_FORWARDER_PASSWORD:
      NATS_DASHBOARD_PASSWORD:
    volumes:
      - nats:/data
      - ./docker/nats.conf:/etc/nats/runfall.conf:ro
    # The passwords are checked here: a variable that Compose required would be so without the profile too.
    entrypoint: [sh, -c]
    command:
      - |
        export FORWARDER_PASSWORD="\"$${NATS_FORWARDER_PASSWORD:?set it in .env}\""
        export DASHBOARD_PASSWORD="\"$${NATS_DASHBOARD_PASSWORD:?set it in .env}\""
        exec nats-server --config /etc/nats/runfall.conf --jetstream --store_dir /data

volumes:
  data:
  nats:
