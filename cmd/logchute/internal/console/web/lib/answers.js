// The shapes of the server's answers. This module has only types, and no browser loads it.

/** @typedef {number | string} Int A 64-bit integer, which may have come as a string of its digits. */

/**
 * @typedef {{time: string, unready?: string, reload?: {time: string, error?: string}, pipelines: Pipeline[]}} Status
 * @typedef {{name: string, file: string, connectors: Connector[]}} Pipeline
 * @typedef {{message: string, since: string, time: string, active: boolean}} Fault
 * @typedef {{records: Int, seconds: number}} Lag
 * @typedef {{time: string, rate: number, lag?: Lag}} Sample
 * @typedef {"read" | "landed" | "rescued" | "filtered" | "dead" | "tombstones" | "late" | "files" | "errors"} Counter
 */

/**
 * @typedef {object} Connector
 * @property {string} name
 * @property {string} group
 * @property {"source" | "sink"} kind
 * @property {string} type
 * @property {string[]} topics
 * @property {string} [location]
 * @property {boolean} [table]
 * @property {string} dead_topic
 * @property {string} state
 * @property {string} since
 * @property {number} rate
 * @property {Lag} [lag]
 * @property {{done: Int, size: Int}} [progress]
 * @property {string} [last_commit]
 * @property {Fault} [last_error]
 * @property {Record<Counter, Int>} counters
 * @property {Sample[]} [history]
 */

/**
 * @typedef {{partitions: number, under_replicated: number, offline: number}} Tally
 * @typedef {Tally & {id: string, brokers: Broker[], troubled: Partition[]}} Cluster
 * @typedef {{id: number, address: string, rack?: string, up: boolean, leads: number, replicas: number,
 *   out_of_sync: number, bytes?: Int}} Broker
 * @typedef {{topic: string, partition: number, health: string, leader: number, replicas: number[], isr: number[],
 *   start?: Int, end?: Int, bytes?: Int}} Partition
 * @typedef {Tally & {name: string, internal: boolean, replicas: number, offsets?: Int, bytes?: Int}} TopicSummary
 * @typedef {{total: number, topics: TopicSummary[]}} Topics
 * @typedef {TopicSummary & {placement: Partition[], settings: {name: string, value: string, own: boolean}[]}} Topic
 * @typedef {{topic: string, partition: number, offset?: Int, end?: Int, lag?: Int, member?: string}} Position
 * @typedef {{name: string, state: string, members: number, topics: string[], lag?: Int, error?: string,
 *   partitions: number, positions?: Position[]}} Group
 * @typedef {{total: number, groups: Group[], warning?: string}} Groups
 */

/**
 * @typedef {{data: string, binary?: boolean, size: number, shown: number}} Payload
 * @typedef {{partition: number, offset: Int, timestamp: Int, key: Payload | null, value: Payload | null,
 *   headers: {name: Payload | null, value: Payload | null}[], header_count: number}} LogRecord
 * @typedef {{records: LogRecord[], older?: string, newer?: string}} RecordPage
 */

/**
 * @typedef {{name: string, type: string, depth: number, partition: boolean}} Column
 * @typedef {{location: string, exists: boolean, format: string, columns: Column[]}} Table
 * @typedef {{topic: string, partition: number, from: Int, to: Int, gap?: string}} Span
 * @typedef {{number: Int, time: string, rewritten: boolean, ranges: Span[], range_count: number,
 *   files: {path: string, rows: Int, bytes: Int}[], file_count: number, rows: Int, bytes: Int, dead: Int,
 *   rescued: Int}} Commit
 * @typedef {{commits: Commit[], more: boolean}} Commits
 * @typedef {{state: string, origin: string, reason: string, time: string, key: Payload | null,
 *   value: Payload | null}} Letter
 * @typedef {{kind: string, dead_topic: string, outstanding: Int, settled: Int,
 *   reasons: {reason: string, letters: Int}[], letters: Letter[], command: string}} DeadLetters
 * @typedef {{location: string, asked: Span[], ranges: Span[], commits: Int, records: Int, files: Int, rows: Int,
 *   bytes: Int, retyped: {column: string, from: string, to: string}[], missing: string[], command: string}} Plan
 */

export {};
