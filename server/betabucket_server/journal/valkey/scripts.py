"""The steps that must be atomic on Valkey. Each replies with a status, then any values.

Every script takes a journal's keys (state, entries, pieces), then as arguments the journal's id,
the channel and the notice that announce a change, and its own. An entry's stream id is
`sequence-mark`. Marks stay text, since a Lua number holds only 53 bits.
"""

import hashlib

from betabucket_server.journal.manifest import STEP_BYTES, STEP_ITEMS

_LIMITS = f"local step_bytes, step_items = {STEP_BYTES}, {STEP_ITEMS}"
_COMMON = """
local state, entries, pieces = unpack(KEYS)
local id, channel, notice = ARGV[1], ARGV[2], ARGV[3]
local stored_id, head, head_mark, floor, floor_mark, revision = unpack(
    redis.call('HMGET', state, 'id', 'head', 'mark', 'floor', 'floor_mark', 'revision'))
head, floor = tonumber(head), tonumber(floor)

local function text(number) return string.format('%d', number) end

-- A script that fails keeps what it wrote. So writes wait until all checks have passed, and
-- `commit` makes sure that each is allowed. Valkey checks memory before the script starts.
local writes = {}
local function write(...) writes[#writes + 1] = {...} end
local function commit(reply)
    for _, command in ipairs(writes) do
        if not redis.acl_check_cmd(unpack(command)) then
            return redis.error_reply('ERR this user may not run ' .. command[1])
        end
    end
    for _, command in ipairs(writes) do redis.call(unpack(command)) end
    return reply or {'ok'}
end

local function add_entry(entry_id, checksum, payload)
    write('XADD', entries, entry_id, 'crc', checksum, 'data', payload)
end

local function entry(sequence)
    local found = redis.call('XRANGE', entries, text(sequence), text(sequence))[1]
    if found then return found[1], found[2][2], found[2][4] end
end

-- Why a caller cannot go on from this position, if it cannot.
local function fault(sequence, mark)
    if stored_id ~= id then return 'deleted' end
    if not (head and floor) then return 'corrupt' end
    if sequence == head and mark == head_mark then return end
    if sequence == floor and mark == floor_mark then return end
    if sequence <= floor or sequence > head then return 'diverged' end
    local entry_id = entry(sequence)
    if not entry_id then return 'corrupt' end
    if entry_id ~= text(sequence) .. '-' .. mark then return 'diverged' end
end

-- A step's worth of entries, as id, checksum, payload. The status is 'more' short of the head.
local function page(sequence, mark)
    local status = fault(sequence, mark)
    if status then return {status} end
    local reply, bytes, last = {'ok'}, 0, text(sequence) .. '-' .. mark
    for number = sequence + 1, head do
        if bytes >= step_bytes or number - sequence > step_items then
            reply[1] = 'more'
            return reply
        end
        local entry_id, checksum, payload = entry(number)
        if not payload then return {'corrupt'} end
        reply[#reply + 1] = entry_id
        reply[#reply + 1] = checksum
        reply[#reply + 1] = payload
        bytes, last = bytes + #payload, entry_id
    end
    if last ~= text(head) .. '-' .. tostring(head_mark) then return {'corrupt'} end
    return reply
end

-- Keep the pieces whose ids are the arguments from `first` on, and drop the rest: those of the
-- last snapshot, and any that a crashed writer left. False if one is not there.
local function keep_pieces(first)
    local unwanted = {}
    for _, piece in ipairs(redis.call('HKEYS', pieces)) do unwanted[piece] = true end
    for i = first, #ARGV do
        if not unwanted[ARGV[i]] then return false end
        unwanted[ARGV[i]] = nil
    end
    for piece in pairs(unwanted) do write('HDEL', pieces, piece) end
    return true
end

local function seconds()
    local time = redis.call('TIME')
    return time[1] + time[2] / 1e6
end

local function plan_trim(sequence, mark, slack)
    local due = string.format('%.6f', seconds() + slack)
    write('HSET', state, 'trim_to', sequence, 'trim_mark', mark, 'trim_at', due)
end
"""


class Script:
    def __init__(self, body: str, flags: str = "") -> None:
        self.source = f"#!lua flags={flags}\n{_LIMITS}{_COMMON}{body}"
        self.digest = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


# Arguments: sequence, mark.
READ = Script("return page(tonumber(ARGV[4]), ARGV[5])", flags="no-writes")

# Arguments: sequence, mark, then for each new entry its mark, checksum and payload.
# Replies with the entries that the caller had not seen, and writes only if they are all there.
APPEND = Script("""
local unseen = page(tonumber(ARGV[4]), ARGV[5])
if unseen[1] ~= 'ok' or #ARGV == 5 then return unseen end
for i = 6, #ARGV, 3 do
    head, head_mark = head + 1, ARGV[i]
    add_entry(text(head) .. '-' .. head_mark, ARGV[i + 1], ARGV[i + 2])
end
write('HSET', state, 'head', text(head), 'mark', head_mark)
write('PUBLISH', channel, notice)
return commit(unseen)
""")

# Arguments: the revision to be replaced (empty for a new journal), then each piece's id and bytes.
UPLOAD = Script("""
if (revision or '') ~= ARGV[4] then return {'overtaken'} end
for i = 5, #ARGV, 2 do write('HSET', pieces, ARGV[i], ARGV[i + 1]) end
if not revision then write('EXPIRE', pieces, 600) end
return commit()
""")

# Arguments: sequence, mark, manifest, its revision, the format version, the id of the journal to be
# replaced (empty for none), then the pieces' ids.
CREATE = Script("""
if (stored_id or '') ~= ARGV[9] or not keep_pieces(10) then return {'overtaken'} end
local sequence, mark = ARGV[4], ARGV[5]
write('UNLINK', state, entries)
write('PERSIST', pieces)
write('HSET', state, 'id', id, 'format', ARGV[8], 'manifest', ARGV[6], 'revision', ARGV[7],
    'head', sequence, 'mark', mark, 'floor', sequence, 'floor_mark', mark,
    'snapshot', sequence, 'snapshot_mark', mark)
write('PUBLISH', channel, notice)
return commit()
""")

# Arguments: sequence, mark, manifest, its revision, the one it replaces, slack, the pieces' ids.
SAVE = Script("""
local sequence, mark = ARGV[4], ARGV[5]
if revision ~= ARGV[8] or not keep_pieces(10) then return {'overtaken'} end
local status = fault(tonumber(sequence), mark)
if status then return {status} end
write('HSET', state, 'manifest', ARGV[6], 'revision', ARGV[7],
    'snapshot', sequence, 'snapshot_mark', mark)
if redis.call('HEXISTS', state, 'trim_at') == 0 then plan_trim(sequence, mark, ARGV[9]) end
return commit()
""")

# Argument: slack. Drops the entries that a snapshot has stood for since that long ago.
TRIM = Script(
    """
local due, sequence, mark, snapshot, snapshot_mark = unpack(
    redis.call('HMGET', state, 'trim_at', 'trim_to', 'trim_mark', 'snapshot', 'snapshot_mark'))
if not due or seconds() < tonumber(due) then return {'ok'} end
local rest = page(tonumber(sequence), mark)
if rest[1] == 'ok' then
    -- XTRIM only hides entries that share a block with later ones. A short stream is built anew.
    write('UNLINK', entries)
    for i = 2, #rest, 3 do add_entry(rest[i], rest[i + 1], rest[i + 2]) end
else
    write('XTRIM', entries, 'MINID', text(sequence + 1))
end
write('HSET', state, 'floor', sequence, 'floor_mark', mark)
if snapshot == sequence then
    write('HDEL', state, 'trim_at', 'trim_to', 'trim_mark')
else
    plan_trim(snapshot, snapshot_mark, ARGV[4])
end
return commit()
""",
    flags="allow-oom",
)

DELETE = Script(
    """
if not stored_id then return {'absent'} end
write('UNLINK', state, entries, pieces)
write('PUBLISH', channel, notice)
return commit()
""",
    flags="allow-oom",
)
