// The types that the other files share, for editors and type checkers. No page loads this file.
// Those of the API have only the fields that the console reads: /openapi.json has them all.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Child | (Child | (Child | Child[])[])[]} Content */
/** @typedef {Record<string, string | number | undefined>} Params */

/**
 * A page builds its content from the URL's parameters. The signal fires when the operator leaves it.
 * @typedef {(params: URLSearchParams, signal: AbortSignal) => Content} Page
 */

/**
 * @typedef {object} MessageFields What a message and a schedule's template have in common.
 * @property {string} topic
 * @property {string} [body]
 * @property {string} [body_base64]
 * @property {string} [order_key]
 * @property {string} [tag]
 * @property {string[]} [keys]
 * @property {Record<string, string>} [properties]
 * @property {number} [flag]
 * @property {string} [room]
 * @property {string} [ttl]
 * @property {string} [source_id]
 * @property {{cluster?: string, broker: string, id?: number}} [queue]
 */

/**
 * @typedef {object} Status
 * @property {string} id
 * @property {'scheduled' | 'delivering' | 'delivered' | 'cancelled' | 'dead'} state
 * @property {number} [due_at_ms]
 * @property {number} [created_at_ms]
 * @property {string} [delivery_id]
 * @property {number} [attempts]
 * @property {string} [last_error]
 * @property {string} [next_attempt_at]
 * @property {boolean} [maybe_sent]
 * @property {string} [reason]
 * @property {boolean} [duplicate]
 */

/** @typedef {MessageFields & Status} Message */

/**
 * @typedef {object} Schedule
 * @property {string} name
 * @property {'active' | 'paused' | 'finished' | 'damaged'} state
 * @property {string} [cron]
 * @property {string} [timezone]
 * @property {MessageFields} [message]
 * @property {string} [missed]
 * @property {string} [start_at]
 * @property {string} [end_at]
 * @property {number} [max_runs]
 * @property {number} version
 * @property {string} [created_at]
 * @property {number} runs
 * @property {string} [last_run_at]
 * @property {string} [last_run_id]
 * @property {string} [last_error]
 * @property {string[]} next
 */

/** @typedef {{scheduled: number, due: number, delivering: number, dead: number}} Counts */
/** @typedef {{paused: boolean, per_second: number}} Control */
/** @typedef {Counts & {topics?: Record<string, Counts>, controls?: Record<string, Control>, oldest_due_ms?: Record<string, number>}} Stats */
/** @typedef {Counts & Control & {name: string, lateMs: number}} Topic */

/** @typedef {{now_ms: number, start_ms: number, step_ms: number, counts: number[], later: number, partial: boolean}} Forecast */

/** @typedef {{accepted: number, cancelled: number, delivered: number, failed: number}} Rates */
/** @typedef {{cluster: string, name: string, up: boolean, down_for?: string[], failures: number}} Broker */

/**
 * @typedef {object} ClusterNode A program that embeds delayd has only an id and shards.
 * @property {string} id
 * @property {number[]} shards
 * @property {string} [host]
 * @property {string} [listen]
 * @property {string} [room]
 * @property {string} [version]
 * @property {number} [started_at_ms]
 * @property {number} [clock_skew_ms]
 * @property {Rates} [rates]
 * @property {Gateway} [gateway]
 * @property {Relay} [relay]
 */

/** @typedef {{at_ms: number, topic: string, reason: string}} Refusal */

/**
 * @typedef {object} Gateway
 * @property {string} addr
 * @property {string} [advertised]
 * @property {string} cluster
 * @property {boolean} tls
 * @property {boolean} stopping
 * @property {boolean} name_server_up
 * @property {string} [problem]
 * @property {number} connections
 * @property {number} max_connections
 * @property {number} requests
 * @property {number} refused
 * @property {number} failed
 * @property {Refusal} [last_refusal]
 */

/**
 * @typedef {object} Relay
 * @property {string} inbox
 * @property {string} rejects
 * @property {string} [problem]
 * @property {number} unread
 * @property {number} lag_ms
 * @property {boolean} holding
 * @property {number} rejected
 * @property {Refusal} [last_reject]
 */

/**
 * @typedef {object} Cluster
 * @property {string} namespace
 * @property {number} shards
 * @property {number[]} unowned_shards
 * @property {number} window_ms
 * @property {Rates} rates
 * @property {{count: number, p50_ms: number, p99_ms: number}} [lateness]
 * @property {ClusterNode[]} nodes
 * @property {Broker[]} brokers
 */
