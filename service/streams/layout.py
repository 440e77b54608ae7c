"""One model's keys, and the scripts that change them. Each script is atomic, on the disk too.

meta      A hash. `format`; `id`; `head` and `mark`, the last entry's version and mark; `floor`, the version
          trimmed through; `exported`; `written` and `trimmed`, running totals of bytes; and `snapshot`,
          `snapshot_through` and `snapshot_bytes`, the snapshot's token, version and size before compression.
log       A stream whose ids are `<version>-0`. An entry holds `body`; `mark`, the token of its append;
          `after` and `previous`, the mark and version of the entry before; and `written`. The marks form a
          chain, which tells a history from another that reuses its numbers.
snapshot  A list of zlib-compressed runs of whole lines.
choice    The choice of version, as JSON.

The other keys expire: `lock` and `claim` for compaction, `staged:<token>` for a snapshot being written,
`receipt:<token>` for an append that may be retried, and `dispute` while a replica knows of lost writes.
`probe` is asked for but never exists.
"""

LAYOUT_FORMAT = 1
SCRIPT_KEYS = ("meta", "log", "dispute", "lock", "snapshot")


def key(prefix: str, model: str, part: str) -> str:
    return f"{prefix}:{{{model}}}:{part}"


_KEYS = """
local meta, log, dispute, lock, snapshot, extra = unpack(KEYS)
local function number(name) return tonumber(redis.call('HGET', meta, name)) end
local function digits(value) return string.format('%.0f', value) end
"""

CREATE = (
    _KEYS
    + """
if redis.call('EXISTS', meta, log, snapshot, dispute) == 0 then
    redis.call('HSET', meta, 'format', ARGV[1], 'id', ARGV[2], 'head', 0, 'mark', ARGV[2], 'floor', 0,
        'exported', 0, 'written', 0, 'trimmed', 0, 'snapshot', '', 'snapshot_through', 0, 'snapshot_bytes', 0)
end
"""
)

# The scripts below take the log's id, the last version that the caller has seen, and its lock's token if it
# holds the lock. They answer with a reason for refusing, or with a list.
_GUARDS = (
    _KEYS
    + """
if redis.call('HGET', meta, 'id') ~= ARGV[1] or number('head') < tonumber(ARGV[2]) then
    return 'it has lost acknowledged writes'
end
local disputed = redis.call('GET', dispute)
if disputed then return disputed end
if ARGV[3] ~= '' and redis.call('GET', lock) ~= ARGV[3] then return 'the compaction lock has lapsed' end
"""
)

APPEND = (
    _GUARDS
    + """
local token, first, deadline, keep = ARGV[4], tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[7]
local receipt = redis.call('GET', extra)
if receipt then return {tonumber(receipt), 0, ''} end
local now = redis.call('TIME')
if now[1] + now[2] / 1e6 > deadline then return 'the write reached it too late' end

local head, mark, written = number('head'), redis.call('HGET', meta, 'mark'), number('written')
local version, previous, after = math.max(first - 1, head), head, mark
for at = 8, #ARGV do
    version, written = version + 1, written + #ARGV[at] + 64
    redis.call('XADD', log, digits(version) .. '-0',
        'body', ARGV[at], 'mark', token, 'after', after, 'written', digits(written),
        'previous', digits(previous))
    previous, after = version, token
end
redis.call('HSET', meta, 'head', digits(version), 'mark', token, 'written', digits(written))
redis.call('SET', extra, digits(version), 'PX', keep)
return {version, head, mark}
"""
)
"""Answers with the last version and, unless this was a retry, the head and mark that it followed."""

PUBLISH = (
    _GUARDS
    + """
local token, through, bytes, chunks = ARGV[4], ARGV[5], ARGV[6], tonumber(ARGV[7])
if redis.call('LLEN', extra) ~= chunks then return 'part of the new snapshot has gone' end
if tonumber(through) < number('snapshot_through') then return 'it holds a newer snapshot' end
redis.call('HSET', meta, 'snapshot', token, 'snapshot_through', through, 'snapshot_bytes', bytes)
redis.call('UNLINK', snapshot)
redis.call('RENAME', extra, snapshot)
redis.call('PERSIST', snapshot)
return {}
"""
)

TRIM = (
    _GUARDS
    + """
local through = tonumber(ARGV[4])
if through > number('snapshot_through') or redis.call('EXISTS', snapshot) == 0 then
    return 'no snapshot holds the entries to be trimmed'
end
local last = redis.call('XREVRANGE', log, ARGV[4], '-', 'COUNT', 1)[1]
if last then
    redis.call('XTRIM', log, 'MINID', digits(through + 1))
    redis.call('HSET', meta, 'floor', ARGV[4], 'trimmed', last[2][8])
end
return {}
"""
)

MARK_EXPORTED = (
    _GUARDS
    + """
if tonumber(ARGV[4]) > number('exported') then redis.call('HSET', meta, 'exported', ARGV[4]) end
return {}
"""
)

SWAP = """
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1
"""
