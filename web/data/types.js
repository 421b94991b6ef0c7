/** The rows and answers of the API, as docs/api.md gives them. Times are epoch milliseconds. */

/** @typedef {"sessions" | "runs" | "calls" | "messages" | "alerts"} Kind */
/** @typedef {"shell" | "read" | "write" | "search" | "web" | "mcp" | "subagent" | "other"} Family */
/** @typedef {"open" | "ok" | "error" | "interrupted"} RunStatus */
/** @typedef {"ok" | "warn" | "bad" | "muted" | "accent"} Tone */

/**
 * @typedef {object} Usage
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {number} cache_read_tokens
 * @property {number} cache_write_tokens
 * @property {number | null} cost_usd
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} native_id
 * @property {string} agent
 * @property {string | null} key
 * @property {string | null} host
 * @property {string | null} parent_session_id
 * @property {string | null} parent_call_id
 * @property {string | null} title
 * @property {string | null} cwd
 * @property {string | null} git_branch
 * @property {string | null} model
 * @property {"working" | "waiting" | "idle" | "stale"} state
 * @property {number} state_ts
 * @property {string | null} waiting_for
 * @property {number} start_ts
 * @property {number} last_ts
 * @property {number} run_count
 * @property {RunStatus | null} last_run_status
 * @property {boolean} bodies_withheld
 * @property {Usage} usage
 * @property {number} rev
 */

/** @typedef {{ start_ts: number, end_ts: number | null, call_id: string | null }} Wait */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} session_id
 * @property {number} idx
 * @property {"prompt" | "wake"} trigger
 * @property {string} user_prompt
 * @property {number} start_ts
 * @property {number} end_ts Its last activity, also while it is open.
 * @property {RunStatus} status
 * @property {boolean} undone
 * @property {number} call_count
 * @property {Wait[]} waits
 * @property {{ model_ms: number, waiting_ms: number, tools_ms: Partial<Record<Family, number>> }} time
 * @property {number} rev
 */

/**
 * @typedef {object} Call
 * @property {string} id
 * @property {string} native_id
 * @property {string} session_id
 * @property {string} run_id
 * @property {number} index
 * @property {string} name
 * @property {Family} family
 * @property {string | null} mcp_server
 * @property {string} summary
 * @property {RunStatus | "denied"} status
 * @property {number | null} exit_code
 * @property {number} start_ts
 * @property {number | null} exec_ts
 * @property {number | null} end_ts
 * @property {boolean} approximate
 * @property {{ status: RunStatus, end_ts: number | null } | null} background
 * @property {string | null} parent_call_id
 * @property {string | null} child_session_id
 * @property {number | null} usual_ms
 * @property {number} rev
 */

/** @typedef {Call & { input: unknown, result: string | null }} FullCall */
/** @typedef {Run & { tool_calls?: Call[] }} RunWithCalls */

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string} session_id
 * @property {string | null} run_id
 * @property {number} index
 * @property {"user" | "assistant" | "thinking" | "system" | "tool_call" | "tool_result"} role
 * @property {number} ts
 * @property {string | null} text
 * @property {string | null} call_id
 * @property {string | null} tool_name
 * @property {string | null} tool_input
 * @property {number | null} parent_message_index
 * @property {boolean} truncated
 * @property {number} rev
 */

/**
 * @typedef {object} Alert
 * @property {string} id
 * @property {string} session_id
 * @property {string | null} call_id
 * @property {"waiting" | "stuck" | "loop"} kind
 * @property {string} text
 * @property {number | null} failures
 * @property {number} start_ts
 * @property {number | null} end_ts
 * @property {number} rev
 */

/**
 * @typedef {object} Batch
 * @property {Session[]} [sessions]
 * @property {Run[]} [runs]
 * @property {Call[]} [calls]
 * @property {Message[]} [messages]
 * @property {Alert[]} [alerts]
 * @property {{ kind: Kind, id: string, rev: number }[]} [removed]
 */

/**
 * @typedef {object} FrameHead
 * @property {"snapshot" | "delta"} type
 * @property {string} cursor
 * @property {boolean} more
 * @property {number} now
 * @property {Status | null} [status]
 */

/** @typedef {FrameHead & Batch} Frame */

/**
 * @typedef {object} Source
 * @property {string} name
 * @property {string | null} agent
 * @property {string} location
 * @property {"ok" | "indexing" | "connecting" | "missing" | "warning" | "error"} state
 * @property {string} detail
 * @property {string | null} fix
 * @property {number} skipped
 * @property {{ where: string, cause: string, fix: string, count: number }[]} problems
 * @property {number} bytes_read
 * @property {number} bytes_total
 * @property {boolean} tells_liveness
 */

/**
 * @typedef {object} Agent
 * @property {string} name
 * @property {string} label
 * @property {boolean} records_waiting
 * @property {boolean} records_liveness
 * @property {boolean} subagents_inline
 */

/** @typedef {{ indexing: boolean, sources: Source[], agents: Agent[], export_formats: string[] }} Status */

export {};
