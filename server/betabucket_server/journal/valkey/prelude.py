"""The Lua that every script begins with: its arguments, the journal's state, and shared steps.

Every script takes a journal's keys (state, entries, pieces), and some take two more (removed,
held). Its first arguments are the journal's id, the format version that the caller's writes need,
and the channel and the notice that announce a change. It gets the others with `take`. An entry's
stream id is `sequence-mark`. Marks stay text, since a Lua number holds only 53 bits.
"""

from betabucket_server.journal.contract import FORMAT_VERSION, HOLD_SECONDS
from betabucket_server.journal.manifest import STEP_BYTES, STEP_ITEMS

_CONSTANTS = f"""
local step_bytes, step_items = {STEP_BYTES}, {STEP_ITEMS}
local newest, hold_seconds = {FORMAT_VERSION}, {HOLD_SECONDS}
"""
_SHARED = """
local state, entries, pieces, removed, held = unpack(KEYS)

local taken = 0
local function take(count)
    taken = taken + count
    return unpack(ARGV, taken - count + 1, taken)
end
local id, needed_version, channel, notice = take(4)

-- The stream holds the entries after the position `floor`, up to the position `head`.
-- `revision` is different for each snapshot, so that of two writers of snapshots one wins.
local stored_id, version, head, head_mark, floor, floor_mark, revision = unpack(redis.call(
    'HMGET', state, 'id', 'format', 'head', 'mark', 'floor', 'floor_mark', 'revision'))
stored_id = stored_id and string.match(stored_id, '^[^/]*')
version, head, floor = tonumber(version) or 1, tonumber(head), tonumber(floor)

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

-- A server that reads only version 1 checks the version when it opens a journal, and after that
-- only the id. So the id changes too: it takes the journal for deleted, reopens it, and is refused.
local function set_version()
    local new_id = needed_version == '1' and id or id .. '/' .. needed_version
    write('HSET', state, 'id', new_id, 'format', needed_version)
end

-- Every append and save does this too, since a failover may have undone an earlier raise.
local function raise_version()
    if version >= tonumber(needed_version) then return end
    set_version()
    -- A new revision stops the upload of any snapshot that is under way.
    write('HSET', state, 'revision', tostring(revision) .. '/' .. needed_version)
end

-- Whether a key was evicted, which a caller at the head would otherwise not notice.
local function lacks_a_key()
    if head > floor and redis.call('EXISTS', entries) == 0 then return true end
    if redis.call('EXISTS', pieces) == 1 then return false end
    local after_checksum = string.sub(redis.call('HGET', state, 'manifest'), 5)
    for _, listed in pairs(cmsgpack.unpack(after_checksum).parts) do
        if #listed > 0 then return true end
    end
end

-- Why a caller cannot go on from this position, if it cannot.
local function position_error(sequence, mark)
    if not (head and floor) or lacks_a_key() then return 'corrupt' end
    if sequence == head and mark == head_mark then return end
    if sequence == floor and mark == floor_mark then return end
    if sequence < floor then return 'trimmed' end
    if sequence == floor or sequence > head then return 'rolled back' end
    local entry_id = entry(sequence)
    if not entry_id then return 'corrupt' end
    if entry_id ~= text(sequence) .. '-' .. mark then return 'rolled back' end
end

-- A status, then the id, checksum and payload of each entry after a position, up to the limits of
-- one step. The status is 'more' if the limits cut the list short.
local function entries_after(sequence, mark)
    local status = position_error(sequence, mark)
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

-- Keep the pieces whose ids are the remaining arguments, and drop the rest: those of the
-- last snapshot, and any that a crashed writer left. False if one is not there.
local function keep_only_listed_pieces()
    local unwanted = {}
    for _, piece in ipairs(redis.call('HKEYS', pieces)) do unwanted[piece] = true end
    for i = taken + 1, #ARGV do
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

-- Tells the servers that hold the journal in memory that it was not lost. A week outlasts any
-- time for which one is cut off.
local function leave_trace_of_removal()
    local earlier = tonumber(redis.call('GET', removed)) or 0
    write('SET', removed, text(math.max(seconds() * 1e6, earlier + 1)), 'EX', 7 * 86400)
    write('UNLINK', held)
end

local function plan_trim(sequence, mark, slack)
    local due = string.format('%.6f', seconds() + slack)
    write('HSET', state, 'trim_to', sequence, 'trim_mark', mark, 'trim_at', due)
end
"""
PRELUDE = _CONSTANTS + _SHARED
